"""nvprof's flags and tables: live on the fake driver, and from nvprof's own files."""

import csv
import os
import re
import shlex
import signal
import sqlite3
import struct
import unittest
from contextlib import closing
from pathlib import Path

from machine import EPOCH, GPUTALLY, ROOT, MachineTest, calls, program

SAMPLES = Path(os.environ.get("GPUTALLY_SAMPLES", ROOT.parent / "shared" / "samples")).resolve()
WORK = "device 0 allocate 1 copy 4096 20 launch _Z4stepPf 3 100 launch other 1 50 sync"
KIND = "CUPTI_ACTIVITY_KIND_"
ON_GPU = "start, end, deviceId, contextId, streamId, correlationId"
CALL = "start, end, processId, threadId, correlationId, cbid"
PROFILE = f"""
CREATE TABLE StringTable(_id_ INTEGER PRIMARY KEY, value);
INSERT INTO StringTable VALUES (1, 'Old Card'), (2, '_Z4stepPf');
CREATE TABLE {KIND}DEVICE(id, name, globalMemorySize, uuid);
INSERT INTO {KIND}DEVICE VALUES (0, 1, 1000000, NULL);
CREATE TABLE {KIND}RUNTIME({CALL});
INSERT INTO {KIND}RUNTIME VALUES ({EPOCH + 1000}, {EPOCH + 4000}, 77, -5, 2, 211);
CREATE TABLE {KIND}DRIVER({CALL});
INSERT INTO {KIND}DRIVER VALUES ({EPOCH}, {EPOCH + 999}, 77, -5, 1, 4);
CREATE TABLE {KIND}CONCURRENT_KERNEL({ON_GPU}, gridX, gridY, gridZ, blockX, blockY, blockZ,
    registersPerThread, staticSharedMemory, dynamicSharedMemory, name);
INSERT INTO {KIND}CONCURRENT_KERNEL VALUES ({EPOCH + 5000}, {EPOCH + 3005000}, 0, 1, 7, 2, 8, 2, 1, 64, 1, 1,
    30, 0, 0, 2);
CREATE TABLE {KIND}MEMCPY({ON_GPU}, bytes, copyKind, srcKind, dstKind);
INSERT INTO {KIND}MEMCPY VALUES ({EPOCH + 4000000}, {EPOCH + 5000000}, 0, 1, 7, 3, 1048576, 2, 3, 2);
CREATE TABLE {KIND}ENVIRONMENT(timestamp, deviceId, environmentKind, data);
"""


def csv_rows(text):
    """The rows of a CSV table, without its row of units."""
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith(("==", "No "))))[1:]


def counts(text):
    return {row["Name"]: int(row["Calls"]) for row in csv_rows(text)}


class NvprofTest(MachineTest):
    def nvprof(self, *arguments, **options):
        return self.gputally("nvprof", *arguments, **options).stderr


class Live(NvprofTest):
    def profile(self, flags, steps=WORK, **options):
        return self.nvprof(*flags.split(), *program(steps), **options)

    def test_the_summary_leaves_the_programs_output_alone(self):
        done = self.gputally("nvprof", *program(WORK + " say hello"))
        self.assertEqual(done.stdout, "hello\n")
        self.assertRegex(
            done.stderr,
            r"^==(\d+)== NVPROF is profiling process \1, command: .*\n"
            r"==\1== Profiling application: .*\n==\1== Profiling result:\n +Type  Time\(%\)",
        )
        self.assertRegex(done.stderr, r"\n GPU activities: +[\d.]+% +\S+us +3 .*  step\(float\*\)\n")
        self.assertEqual(list(self.folder.glob("*.tally")), [])

    def test_flags_choose_what_is_profiled(self):
        work = {"step(float*)": 3, "other": 1, "[CUDA memcpy HtoD]": 1}
        runtime = {"cudaMalloc": 1, "cudaLaunchKernel": 4, "cudaDeviceSynchronize": 1}
        driver = {"cuProfilerStart": 1}
        for flags, expected in {
            "": {**work, **runtime, **driver},
            "--profile-api-trace none": work,
            "--profile-api-trace=runtime": {**work, **runtime},
            "--profile-api-trace driver": {**work, **driver},
            "--trace gpu": work,
            "--trace api": {**runtime, **driver},
            "--print-gpu-summary": work,
            "--print-api-summary": {**runtime, **driver},
        }.items():
            found = counts(self.profile("--csv " + flags, WORK + " profiler-start"))
            # The guest may list the devices on the program's thread, if the program is brief.
            found.pop("cuDeviceGetCount", None)
            self.assertEqual(found, expected, flags)

    def test_the_empty_cases(self):
        self.assertIn("No kernels were profiled.\nNo API activities were profiled.\n", self.nvprof("true"))

    def test_the_launch_decides_what_lies_between_start_and_stop(self):
        steps = "device 0 launch before 3 5000 profiler-start launch inside 2 5000 profiler-stop launch after 1 10 sync"
        text = self.profile("--csv --profile-from-start off", steps)
        self.assertEqual(counts(text), {"inside": 2, "cudaLaunchKernel": 2})
        self.assertEqual(counts(self.profile("--csv --profile-api-trace none", steps)), {"before": 3, "inside": 2})

    def test_traces(self):
        rows = csv_rows(self.profile("--csv --print-gpu-trace --demangling off"))
        self.assertEqual([row["Name"] for row in rows], ["[CUDA memcpy HtoD]", *["_Z4stepPf"] * 3, "other"])
        self.assertEqual((rows[0]["Size"], rows[0]["SrcMemType"]), ("4.000000", "Pageable"))
        self.assertEqual((rows[1]["Grid X"], rows[1]["Block X"]), ("264", "256"))
        self.assertRegex(self.profile("--print-api-trace"), r"cudaLaunchKernel \(other \[\d+\]\)\n")
        self.assertNotIn("Throughput", self.profile("--print-gpu-trace", "device 0 launch a 1 10 sync"))

    def test_each_gpu_has_its_summary_and_readings(self):
        self.machine(gpus=2)
        steps = "device 0 launch first 1 10 sync device 1 launch second 1 10 sync"
        text = self.profile("--print-summary-per-gpu --system-profiling on", steps)
        self.assertRegex(text, r'Device ".* \(0\)"\n.*\n.* first\n\n.*Device ".* \(1\)"\n.*\n.* second\n')
        self.assertEqual(len(re.findall(r"Power \(mW\) +\d+ +[\d.]+", text)), 2)

    def test_children_are_shown_on_request(self):
        script = "; ".join(shlex.join(program(f"device 0 launch {name} 1 10 sync")) for name in ("one", "two"))
        command = ["sh", "-c", script + "; true"]
        self.assertIn("2 child processes used CUDA", self.nvprof(*command))
        self.nvprof("--profile-child-processes", "--csv", "--print-gpu-summary", "--log-file", "%p.log", *command)
        found = sorted(name for log in self.folder.glob("*.log") for name in counts(log.read_text()))
        self.assertEqual(found, ["one", "two"])

    def test_a_recording_is_written_and_read_back(self):
        text = self.profile("-o out.tally")
        self.assertIn("Generated result file: out.tally", text)
        self.assertNotIn("Profiling result", text)
        self.assertIn("-f", self.profile("-o out.tally", status=125))
        live = self.profile("--export-profile out.tally -f -s --csv")
        self.assertEqual(csv_rows(self.nvprof("-i", "out.tally", "--csv")), csv_rows(live))
        self.assertEqual(calls(self.report("out.tally")), {"step(float*)": 3, "other": 1})

    def test_the_log_goes_where_it_is_sent(self):
        self.env["RANK"] = "3"
        self.assertEqual(self.profile("--log-file log-%q{RANK}-%p"), "")
        (log,) = self.folder.glob("log-3-*")
        self.assertIn(f"=={log.name[6:]}== Profiling result:", log.read_text())
        self.assertIn("exists", self.profile(f"--log-file {log.name}", status=125))
        self.profile(f"-f --log-file {log.name}")
        self.assertEqual(log.read_text().count("Profiling result"), 1)
        self.assertIn("Profiling result", self.gputally("nvprof", "--log-file", "%1", "true").stdout)
        self.assertEqual(self.profile("--quiet"), "")

    def test_status_and_losses_are_passed_on(self):
        self.assertIn("Profiling result", self.nvprof("sh", "-c", "exit 7", status=7))
        self.assertIn("cannot run", self.nvprof("./absent", status=127))
        self.assertIn("timeout", self.nvprof("-t", "0.2", "sleep", "100", status=-signal.SIGTERM))
        self.machine(faults="cupti-drops=5")
        self.assertRegex(self.profile(""), r"== Warning: CUPTI dropped .*\(5 in all\)")

    def test_a_link_named_nvprof(self):
        (self.folder / "nvprof").symlink_to(GPUTALLY)
        self.assertEqual(counts(self.execute(["./nvprof", "--csv", *program(WORK)]).stderr)["other"], 1)
        self.assertIn("Example:", self.execute(["./nvprof", "--help"]).stdout)

    def test_flags_are_never_ignored(self):
        for flags, cause in {
            "--metrics ipc": "Nsight Compute",
            "--events=all": "Nsight Compute",
            "--csv -m ipc": "Nsight Compute",
            "--query-metrics": "Nsight Compute",
            "--dependency-analysis": "--dependency-analysis",
            "-u hours": "'hours'",
            "--cpu-profiling on": "'on'",
            "-s --print-gpu-trace": "not both",
            "-i file": "no command",
        }.items():
            self.assertIn(cause, self.profile(flags, status=2))


class Files(NvprofTest):
    def build(self, changes=""):
        path = self.folder / "old.nvvp"
        path.unlink(missing_ok=True)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(PROFILE + changes)
        return path

    def test_the_summary(self):
        self.assertEqual(
            self.nvprof("-i", self.build()).splitlines(),
            [
                "======== Profiling result:",
                "            Type  Time(%)      Time     Calls       Avg       Min       Max  Name",
                " GPU activities:   75.00%  3.0000ms         1  3.0000ms  3.0000ms  3.0000ms  step(float*)",
                "                   25.00%  1.0000ms         1  1.0000ms  1.0000ms  1.0000ms  [CUDA memcpy DtoH]",
                "      API calls:   75.02%  3.0000us         1  3.0000us  3.0000us  3.0000us  cudaLaunchKernel",
                "                   24.98%     999ns         1     999ns     999ns     999ns  cuDeviceGetCount",
            ],
        )

    def test_units(self):
        lines = self.nvprof("-i", self.build(), "-u", "us").splitlines()
        self.assertEqual(lines[2].split(), ["%", "us", "us", "us", "us"])
        self.assertEqual((lines[3].split()[3], lines[6].split()[1]), ("3.00e+03", "0.999000"))
        self.assertEqual(
            self.nvprof("-i", "old.nvvp", "--print-gpu-trace", "--csv").splitlines()[2::2],
            [
                "ms,ms,,,,,,,,B,B,MB,GB/s,,,,,,,",
                '3.995000,1.000000,,,,,,,,,,1.000000,0.976562,"Device","Pinned","Old Card (0)","1","7",'
                '"[CUDA memcpy DtoH]",3',
            ],
        )

    def test_readings_are_summed_up(self):
        rows = [f"({EPOCH + mw}, 0, 3, x'{struct.pack('<II', mw, 250000).hex()}')" for mw in (50000, 70000)]
        text = self.nvprof("-i", self.build(f"INSERT INTO {KIND}ENVIRONMENT VALUES {', '.join(rows)}"))
        self.assertIn("          Power (mW)         2    60000.00    50000.00    70000.00\n", text)
        self.assertNotIn("Power", self.nvprof("-i", "old.nvvp", "--print-api-summary"))

    def test_static_and_dynamic_shared_memory_are_told_apart(self):
        path = self.build(f"UPDATE {KIND}CONCURRENT_KERNEL SET staticSharedMemory = 512, dynamicSharedMemory = 20480")
        self.assertRegex(self.nvprof("-i", path, "--print-gpu-trace"), r" 30 +512B +20.000KB ")

    def test_import_makes_a_recording(self):
        report = self.imported(self.build())
        self.assertEqual(calls(report), {"step(float*)": 1})
        self.assertEqual((report["gpus"][0]["name"], report["processes"][0]["pid"]), ("Old Card", 77))
        self.assertEqual(self.nvprof("-i", "job.tally"), self.nvprof("-i", "old.nvvp"))

    def test_a_file_without_calls(self):
        text = self.nvprof("-i", self.build(f"DROP TABLE {KIND}RUNTIME; DELETE FROM {KIND}DRIVER"))
        self.assertTrue(text.endswith("[CUDA memcpy DtoH]\nNo API activities were profiled.\n"), text)

    def test_unfinished_work_is_left_out_with_a_warning(self):
        text = self.nvprof("--csv", "-i", self.build(f"UPDATE {KIND}MEMCPY SET start = 0, end = 0"))
        self.assertNotIn("memcpy", text)
        self.assertIn("======== Warning: ", text)

    def test_names_stay_text(self):
        path = self.build("""UPDATE StringTable SET value = '=a"b' || char(27) WHERE _id_ = 2""")
        self.assertIn('=a"b?\n', self.nvprof("-i", path))
        self.assertIn("'=a\"b?", counts(self.nvprof("-i", path, "--csv")))

    def assert_refused(self, path, cause):
        self.assertRegex(self.nvprof("-i", path, status=1), f"^gputally: .*{cause}")
        self.assertRegex(self.gputally("import", path, "-o", "new.tally", status=1).stderr, f"^gputally: .*{cause}")
        self.assertEqual(list(self.folder.glob("new.tally*")), [])

    def test_damage_is_named(self):
        endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT i AS _id_, i AS value FROM n"
        for changes, cause in {
            f"UPDATE {KIND}MEMCPY SET bytes = 'many'": "impossible bytes",
            f"UPDATE {KIND}MEMCPY SET start = -1": "impossible start",
            f"UPDATE {KIND}CONCURRENT_KERNEL SET name = 99": "impossible name",
            f"ALTER TABLE {KIND}MEMCPY RENAME COLUMN bytes TO size": "no such column",
            f"DROP TABLE StringTable; CREATE VIEW StringTable AS {endless}": "cannot read StringTable",
        }.items():
            self.assert_refused(self.build(changes), cause)

    def test_a_cut_file_is_refused(self):
        whole = self.build().read_bytes()
        for length in (len(whole) - 100, len(whole) // 2):
            (self.folder / "cut.nvvp").write_bytes(whole[:length])
            self.assert_refused("cut.nvvp", "damaged")

    def test_foreign_files_are_refused(self):
        (self.folder / "notes.nvvp").write_text("These are only notes.\n" * 20)
        self.assert_refused("notes.nvvp", "nvprof")
        self.assert_refused(self.build("DROP TABLE StringTable"), "nvprof")

    @unittest.skipUnless((SAMPLES / "square-matrix.nvvp").exists(), "the public samples are absent")
    def test_the_public_sample_prints_as_in_nvprof(self):
        for name, flags in {
            "summary": "",
            "csv": "--csv",
            "csv-u-us": "--csv -u us",
            "print-api-trace": "--print-api-trace",
            "print-api-trace-csv": "--print-api-trace --csv",
            "print-gpu-trace": "--print-gpu-trace",
            "print-gpu-trace-csv": "--print-gpu-trace --csv",
            "print-summary-per-gpu": "--print-summary-per-gpu",
        }.items():
            expected = (SAMPLES / "square-matrix.expected" / f"{name}.txt").read_text()
            self.assertEqual(self.nvprof("-i", SAMPLES / "square-matrix.nvvp", *flags.split()), expected, name)
