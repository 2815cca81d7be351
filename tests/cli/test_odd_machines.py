"""Machines that other tools got wrong: containers, desktops, laptops, odd drivers and odd processes."""

import csv
import io
import os
import signal
import sys

from interposed import InterposedTest
from machine import EPOCH, GPUTALLY, PROGRAM, SECOND, calls, note_kinds, program, strict_json

# Above the largest PID that Linux hands out.
ABSENT_PID = 1 << 22


class OddMachines(InterposedTest):
    def test_without_the_library_run_warns_and_the_others_fail(self):
        (self.folder / "libnvidia-ml.so.1").write_text("This hides any real one, and cannot be loaded.\n" * 9)
        self.env["LD_LIBRARY_PATH"] = str(self.folder)
        done = self.gputally("run", "--", "sh", "-c", "echo ran; exit 4", status=4)
        self.assertEqual(done.stdout, "ran\n")
        self.assertIn("libnvidia-ml", done.stderr.splitlines()[0])
        for command in ("monitor", "ps"):
            self.assertRegex(self.gputally(command, status=1).stderr, "(?s)libnvidia-ml.*(install|--gpus)")

    def test_the_list_with_overlong_records_is_avoided(self):
        odd = self.compile_library("odd/libnvidia-ml.so.1", "nvml.c", "odd_nvml.c", "world.c")
        self.machine("crowd=200,driver=535.54", nvml=str(odd.parent))
        pids = [row["pid"] for row in self.record("sleep 1")["processes"]]
        self.assertEqual(sorted(pids), list(range(4000000, 4000200)))

    def test_reserved_memory_is_not_used_memory(self):
        self.start(program("device 0 allocate 1024 say ready await-input")).stdout.readline()
        gpu = strict_json(self.gputally("ps", "--json").stdout)["gpus"][0]
        self.assertEqual(gpu["memory_used_bytes"], (1024 + 512) << 20)

    def test_a_pid_that_is_not_here_keeps_its_row(self):
        self.machine(f"listed-pid={ABSENT_PID},sampled-pid={ABSENT_PID}")
        (row,) = self.record("device 0 duty 50 1000", "--no-trace")["processes"]
        self.assertEqual((row["pid"], row["foreign"], row["name"], row["user"]), (ABSENT_PID, True, None, None))
        self.assertGreater(row["gpu_time_s"], 0)

    def test_an_untranslated_pid_never_borrows_a_local_name(self):
        self.interpose(FAKE_CONTAINER="1")
        bystander = self.start(["sleep", "600"]).pid
        for faults in (f"driver=535.54,listed-pid={bystander}", "driver=550.54"):
            self.machine(f"{faults},sampled-pid={bystander}")
            rows = self.record("device 0 duty 50 1000", "--no-trace")["processes"]
            self.assertEqual([(row["foreign"], row["name"]) for row in rows if row["pid"] == bystander], [(True, None)])

    def test_a_traced_process_under_an_outside_pid_is_billed_once(self):
        self.machine(f"driver=535.54,listed-pid={ABSENT_PID},sampled-pid={ABSENT_PID}")
        report = self.record("device 0 duty 50 1000")
        self.assertAlmostEqual(sum(row["gpu_time_s"] or 0 for row in report["processes"]), 0.5)

    def test_a_desktop_has_its_display_in_the_background(self):
        display = self.start(["sleep", "600"]).pid
        self.machine(f"desktop={display},no-counter,no-buffer")
        report = self.record("device 0 duty 50 1000")
        rows = {row["type"]: row for row in report["processes"]}
        self.assertEqual((rows["graphics"]["pid"], rows["graphics"]["of_job"]), (display, False))
        self.assertAlmostEqual(rows["compute"]["gpu_time_s"], 0.5, delta=0.025)
        self.assertEqual(report["gpus"][0]["energy_method"], "integrated")
        self.assertIn("no-power-buffer", note_kinds(report))

    def laptop(self, status):
        power = self.folder / "sys" / "fa4e:00:00.0" / "power"
        power.mkdir(parents=True, exist_ok=True)
        (power / "runtime_suspended_time").write_text("5000\n")
        (power / "new").write_text(f"{status}\n")
        (power / "new").replace(power / "runtime_status")

    def test_a_sleeping_card_is_not_woken(self):
        self.laptop("suspended")
        self.interpose(FAKE_SYSFS=str(self.folder / "sys"))
        self.assertIn("left asleep", self.gputally("monitor", "-d", 0.5).stderr)
        self.assertFalse((self.folder / "state").exists(), "the fake driver was started")

    def test_a_card_that_falls_asleep_is_left_alone_until_it_wakes(self):
        self.laptop("active")
        self.interpose(FAKE_SYSFS=str(self.folder / "sys"))
        monitor = self.start([GPUTALLY, "monitor", "--json"])
        for status in ("active", "suspended", "active"):
            self.laptop(status)
            self.eventually(
                lambda asleep=status == "suspended": (
                    (strict_json(monitor.stdout.readline())["power_w"] is None) == asleep
                )
            )
        monitor.send_signal(signal.SIGINT)
        self.assertIn("left asleep", monitor.communicate()[1])

    def test_two_streams_are_not_summed(self):
        rows = "".join(f"{EPOCH},{EPOCH + SECOND},0,7,kernel,k,{stream}\n" for stream in range(4))
        report = self.imported(self.tables(activities=f"start_ns,end_ns,gpu,pid,kind,name,stream\n{rows}"))
        self.assertEqual((report["processes"][0]["share_pct"], report["gpus"][0]["busy_time_s"]), (100, 1))

    def test_the_devices_figure_is_not_copied_to_each_process(self):
        copies = f"{PROGRAM} device 0 duty 30 1500 &" * 3
        report = self.record(["sh", "-c", f"{copies} wait"], "--no-trace")
        self.assertEqual(len(report["processes"]), 3)
        used_s = sum(row["gpu_time_s"] or 0 for row in report["processes"])
        self.assertTrue(0 < used_s <= report["gpus"][0]["busy_time_s"] + 1e-6 <= report["duration_s"] + 1e-5)

    def test_any_command_line_stays_text_in_every_format(self):
        wild = b'a,"b"\n\033[2J\\\xff'
        os.symlink(PROGRAM, bytes(self.folder) + b"/" + wild)
        command = [b"./" + wild, b"device", b"0", b"launch", wild, b"1", b"10", b"sync", b"sleep", b"300"]
        self.execute([GPUTALLY, "run", "-o", "job.tally", "--", *command])
        expected = wild.decode(errors="replace")
        self.assertEqual(calls(self.report()), {expected: 1})
        self.assertIn(expected, self.report()["processes"][0]["command"])
        (row,) = csv.DictReader(
            io.StringIO(self.gputally("report", "job.tally", "--csv", "--table", "processes").stdout)
        )
        self.assertIn('a,"b"', row["command"])
        self.assertNotIn("\033", self.gputally("report", "job.tally", "--table", "processes").stdout)

    def test_a_process_that_has_wiped_its_command_line(self):
        wipe = """
import ctypes
start, end = map(int, open("/proc/self/stat").read().rpartition(")")[2].split()[45:47])
ctypes.memset(start, 0, end - start)
print(flush=True)
input()
"""
        process = self.start([sys.executable, "-c", wipe])
        process.stdout.readline()
        self.machine(f"desktop={process.pid}")
        (row,) = strict_json(self.gputally("ps", "--json").stdout)["processes"]
        self.assertIn("python", row["command"])
