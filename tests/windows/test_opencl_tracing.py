"""OpenCL under Wine: on a stand-in loader and a stand-in vendor, and on Khronos's loader and Intel's runtime."""

import os
import shutil
import unittest

from machine import BUILD, WINE, MachineTest, calls, note_kinds
from opencl_cases import LAUNCHES, OpenclCases

FAKES = BUILD / "fake" / "opencl"
GUEST = "gputally-guest.dll"
PLUGIN = "opencl-plugin.dll"
INTEL = os.environ.get("GPUTALLY_INTEL_OPENCL")


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


VENDOR = windows_path(FAKES / "opencl-vendor.dll")


@unittest.skipUnless(FAKES.exists(), "Khronos's headers are not installed")
class OpenclTest(MachineTest):
    program = (WINE, windows_path(FAKES / "opencl-program.exe"))
    host = windows_path(FAKES / "opencl-host.exe")

    def setUp(self):
        super().setUp()
        self.fake_dlls("nvml", "pdh", "gdi32", "opencl")
        self.env.update(OCL_ICD_FILENAMES=VENDOR, WINEPATH=windows_path(BUILD))

    def register(self, key, *values):
        self.addCleanup(self.execute, [WINE, "reg", "delete", key, "/f"])
        for name, kind, data in values:
            self.execute([WINE, "reg", "add", key, "/v", name, "/t", kind, "/d", data, "/f"])
        self.env["FAKE_VENDOR"] = self.env.pop("OCL_ICD_FILENAMES", VENDOR)

    def notes(self, report):
        return note_kinds(report) - {"no-cuda-tracing"}

    def run_job(self, *command, status=0):
        done = self.gputally("run", "--force", "-o", "job.tally", "--", *command, status=status)
        self.printed, self.text = done.stdout, done.stderr
        return self.report()

    def traced(self, *arguments):
        return self.run_job(self.program[1], *arguments)

    def hosted(self, steps, status=0):
        return self.run_job(self.host, PLUGIN, *steps.split(), status=status)


class Layer(OpenclCases, OpenclTest):
    """The loader heeds both lists, as Khronos's does: the guest comes in as a vendor, and then as a layer."""

    def test_kernels_have_the_devices_times_and_lie_on_nvmls_card(self):
        self.env["FAKE_UUID"] = "a0" * 16
        report = self.traced("work", 1, 0)
        (card,) = report["gpus"]
        self.assertEqual(card["name"], "Fake H100")
        for row in report["kernels"]:
            self.assert_near(row["time_s"], LAUNCHES * {"timed": 200e-6, "plain": 50e-6}[row["name"]], 1e-6)
        self.assertEqual(calls(report), {"timed": LAUNCHES, "plain": LAUNCHES})

    def test_a_guest_that_is_named_twice_counts_once(self):
        guest = windows_path(BUILD / GUEST)
        self.env.update(OPENCL_LAYERS=guest, OCL_ICD_FILENAMES=f"{guest};{VENDOR}")
        self.assertEqual(calls(self.traced("queues")), {"plain": 9})

    def test_the_users_own_list_is_kept(self):
        self.env.update(OPENCL_LAYERS="mine.dll", SHOWN="OPENCL_LAYERS")
        self.assertEqual(calls(self.traced("queues")), {"plain": 9})
        self.assertIn(f"\\{GUEST};mine.dll\n", self.printed)

    def test_a_program_that_frees_the_loader_goes_on(self):
        report = self.hosted("polled free")
        self.assertEqual((calls(report), self.notes(report), self.printed), ({"plain": 1}, set(), "done\n"))


class OldLoader(Layer):
    """It has no layers, so the guest stays in the vendor's table, though the loader frees it."""

    def setUp(self):
        super().setUp()
        self.env["FAKE_LOADER"] = "vendors"

    def test_a_vendor_in_khronoss_key(self):
        self.register(
            r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors", ("absent.dll", "REG_DWORD", "0"), (VENDOR, "REG_DWORD", "0")
        )
        self.assertEqual(calls(self.traced("queues")), {"plain": 9})

    def test_a_vendor_that_a_display_driver_names(self):
        system, display = r"HKLM\SYSTEM\CurrentControlSet", "{4d36e968-e325-11ce-bfc1-08002be10318}"
        self.register(rf"{system}\Control\Class\{display}\0077", ("OpenCLDriverName", "REG_MULTI_SZ", VENDOR))
        self.register(
            rf"{system}\Enum\STANDIN\CARD\0", ("ClassGUID", "REG_SZ", display), ("Driver", "REG_SZ", rf"{display}\0077")
        )
        self.assertEqual(calls(self.traced("queues")), {"plain": 9})


class Endings(OpenclTest):
    def test_exit_collects_what_was_never_waited_for(self):
        report = self.hosted("waited polled")
        self.assertEqual((calls(report), self.notes(report)), ({"plain": 2}, set()))

    def test_exitprocess_after_a_wait_loses_nothing(self):
        report = self.hosted("polled waited exit", status=7)
        self.assertEqual((calls(report), self.notes(report)), ({"plain": 2}, set()))

    def test_exitprocess_loses_nothing_without_a_note(self):
        report = self.hosted("waited polled exit", status=7)
        self.assertIn((calls(report)["plain"], self.notes(report)), [(2, set()), (1, {"trace-cut"})])

    def test_a_killed_program_keeps_what_it_waited_for(self):
        report = self.hosted("waited waited terminate", status=9)
        self.assertEqual((calls(report), self.notes(report)), ({"plain": 2}, {"trace-cut"}))

    def test_threads_that_die_in_our_locks_hold_nothing_up(self):
        for ending, status in [("exit", 7), ("", 0)] * 4:
            self.assertGreaterEqual(calls(self.hosted(f"say_last_words flood {ending}", status))["plain"], 240)

    def test_a_dll_that_launches_as_it_is_detached_is_noted(self):
        """The first plugin is detached after the guest, and one that was loaded later before it."""
        shutil.copy(FAKES / PLUGIN, self.folder / "later.dll")
        for steps in ("waited say_last_words exit", "waited later.dll say_last_words exit"):
            report = self.hosted(steps, status=7)
            self.assertEqual((calls(report), self.notes(report)), ({"plain": 1}, {"opencl-late"}))

    def test_the_program_outlives_a_killed_recorder(self):
        run = self.start_run([self.host, PLUGIN, "waited", "ask", "waited", "polled"])
        self.assertEqual(self.first_line, "asking\n")
        run.kill()
        run.wait()
        run.stdin.write("\n")
        run.stdin.flush()
        self.assertEqual(run.stdout.readline(), "done\n")

    def test_without_a_recorder_the_program_runs_as_ever(self):
        alone = self.execute([*self.program, "queues"]).stdout
        self.env.update(OPENCL_LAYERS=windows_path(BUILD / GUEST), GPUTALLY_SOCKET="gone")
        self.assertEqual(self.execute([*self.program, "queues"]).stdout, alone)


@unittest.skipUnless(INTEL, "`make test-windows` runs these")
class IntelsRuntime(OpenclCases, Endings):
    """Wine's processes are elevated, so Khronos's loader heeds no variable: the registry names the guest."""

    def setUp(self):
        super().setUp()
        self.fake_dlls("nvml", "pdh", "opencl")
        for path in (FAKES / "opencl-program.exe", FAKES / "opencl-host.exe", FAKES / PLUGIN, f"{INTEL}/OpenCL.dll"):
            shutil.copy(path, self.folder)
        self.program = (WINE, windows_path(self.folder / "opencl-program.exe"))
        self.host = windows_path(self.folder / "opencl-host.exe")
        self.env["WINEPATH"] += f";{windows_path(INTEL)}"
        for key, library in (("Vendors", f"{INTEL}/intelocl64.dll"), ("Layers", BUILD / GUEST)):
            self.register(rf"HKLM\SOFTWARE\Khronos\OpenCL\{key}", (windows_path(library), "REG_DWORD", "0"))

    def notes(self, report):
        """The loader needs Wine's own gdi32, which lists no adapters, and starts Wine's explorer.exe."""
        return super().notes(report) - {"no-counters", "outlived"}

    test_a_program_that_frees_the_loader_goes_on = Layer.test_a_program_that_frees_the_loader_goes_on


class Around(OpenclTest):
    def test_either_way_of_starting_a_layer_is_enough(self):
        for start in ("clInitLayer", "clInitLayerWithProperties"):
            self.env.update(FAKE_LOADER="layers", FAKE_VENDOR=VENDOR, FAKE_LAYER_START=start)
            self.assertEqual(calls(self.traced("queues")), {"plain": 9})

    def test_regions_become_ranges(self):
        report = self.hosted("waited region waited waited end waited")
        (row,) = report["ranges"]
        self.assertEqual((row["name"], row["calls"], calls(report)), ("Größe", 1, {"plain": 4}))
        self.assert_near(row["gpu_time_s"], 2 * 50e-6, 1e-6)

    def test_many_processes_connect_at_once(self):
        self.assertEqual(calls(self.traced("work", 1, 8)), {"timed": 9 * LAUNCHES, "plain": 9 * LAUNCHES})

    def test_a_folder_whose_name_the_loader_cannot_read(self):
        folder = self.folder / "日本語 é;x"
        folder.mkdir()
        for name in ("gputally.exe", GUEST):
            shutil.copy(BUILD / name, folder)
        self.execute([WINE, folder / "gputally.exe", "run", "-o", "job.tally", "--", self.program[1], "queues"])
        self.assertEqual(calls(self.report()), {"plain": 9})

    def test_an_elevated_run_says_why_nothing_was_traced(self):
        """Wine's processes are all elevated, and Khronos's loader would heed neither list."""
        self.env.update(FAKE_LOADER="neither", FAKE_VENDOR=VENDOR)
        self.assertIn("administrator", self.note(self.traced("queues"), "elevated"))

    def test_run_says_once_that_cuda_is_not_traced(self):
        self.traced("queues")
        self.assertEqual(self.text.count("WSL"), 1)

    def test_what_needs_cudas_tracing_says_so_in_one_line(self):
        of_run = ("--operators", "--calibrate", "--api-trace", "--whole-graphs", "--trace-share 5", "--cupti x")
        others = (
            "attach 4 --duration 1",
            "env",
            "ps --trace",
            "serve --trace",
            "top --trace",
            "nvprof cmd",
        )
        for words in (*(f"run {option} -- cmd" for option in of_run), *others):
            with self.subTest(words):
                done = self.gputally(*words.split(), status=None)
                self.assertNotEqual(done.returncode, 0)
                self.assertRegex(done.stderr, r"\A[^\n]*not there on Windows[^\n]*WSL[^\n]*\n\Z")
