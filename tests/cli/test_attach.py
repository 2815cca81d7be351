"""The dormant guest, `env` and `attach`."""

import os
import shutil
import signal
import sqlite3
import unittest
from contextlib import closing
from pathlib import Path

from dormant import FOR_EVER, STEP, DormantTest, has_cupti, threads_of
from machine import BUILD, GPUTALLY, PROGRAM, SANITIZER, calls, note_kinds, program, strict_json
from pythons import PYTHONS, PythonTest

OWNER, OTHER = 65534, 65533

LOOP = """import time, fake_gpu
def load():
    time.sleep(0.02)
print("ready", flush=True)
while True:
    load()
    fake_gpu.launch(b"forward", 2000000), fake_gpu.launch(b"backward", 3000000)
    fake_gpu.synchronize()
"""


class Dormant(DormantTest):
    @unittest.skipIf(SANITIZER == "thread", "that sanitizer runs a thread of its own")
    def test_it_loads_no_cupti_and_never_runs(self):
        job = self.job("device 0 launch work 10 100 sync say ready await-input subscribe")
        self.assertFalse(has_cupti(job))
        (guest,) = [task for task in Path(f"/proc/{job.pid}/task").iterdir() if task.name != str(job.pid)]
        self.eventually(lambda: (guest / "stat").read_text().rpartition(")")[2].split()[0] == "S")
        switches = (guest / "status").read_text().split("ctxt_switches")[1:]
        self.gputally("ps", "--window", 0.5)
        self.assertEqual((guest / "status").read_text().split("ctxt_switches")[1:], switches)
        self.assertEqual((job.communicate("\n"), job.returncode), (("0\n", ""), 0))

    def test_run_traces_as_before_in_such_a_shell_and_around_one(self):
        shell = ["sh", "-c", f'eval "$({GPUTALLY} env)" && exec "$@"', "sh"]
        self.execute(
            [*shell, GPUTALLY, "run", "-o", "job.tally", "--", *shell, *program("device 0 launch k 7 100 sync")]
        )
        self.assertEqual(calls(self.report()), {"k": 7})

    def test_env_survives_a_shell_and_a_reader_that_keeps_quotes(self):
        self.assertIn(f"export CUDA_INJECTION64_PATH={BUILD}/libgputally-guest.so\n", self.gputally("env").stdout)
        odd = self.folder / "it's $HOME; `here`"
        odd.mkdir()
        for name in ("gputally", "libgputally-guest.so"):
            shutil.copy(BUILD / name, odd)
        shown = self.execute(["sh", "-c", 'eval "$("$0" env)"; echo "$CUDA_INJECTION64_PATH"', odd / "gputally"]).stdout
        self.assertEqual(shown, f"{odd}/libgputally-guest.so\n")
        self.assertIn(f"CUDA_INJECTION64_PATH={shown}", self.execute([odd / "gputally", "env", "--plain"]).stdout)

    def test_env_leaves_another_tool_alone(self):
        self.env["NVTX_INJECTION64_PATH"] = "/opt/theirs.so"
        self.assertNotIn("NVTX", self.gputally("env").stdout)
        self.env["CUDA_INJECTION64_PATH"] = "/opt/theirs.so"
        done = self.gputally("env", status=1)
        self.assertEqual(done.stdout, "")
        self.assertIn("/opt/theirs.so", done.stderr)


class Attach(DormantTest):
    def test_it_finds_what_run_finds_and_can_be_repeated(self):
        whole = self.record(f"device 0 repeat 60 {STEP} again")
        job = self.loop()
        for _ in range(2):
            report = self.attach(job, seconds=1)
            self.assertEqual(note_kinds(report) - note_kinds(whole), set())
            for kernel, expected in zip(report["kernels"], whole["kernels"], strict=True):
                self.assertEqual((kernel["name"], kernel["median_s"]), (expected["name"], expected["median_s"]))
            self.assertAlmostEqual(report["steps"][0]["count"], calls(report)["backward"], delta=2)
            row = self.row(report, job)
            self.assertEqual((row["method"], row["of_job"]), ("traced", True))
            self.assertAlmostEqual(row["share_low_pct"], row["share_high_pct"], delta=0.1)
            self.assertAlmostEqual(
                row["gpu_time_s"], sum(kernel["time_s"] for kernel in report["kernels"]), delta=0.007
            )
        self.assertEqual(sorted(path.name for path in self.folder.glob("*.tally")), ["job.tally"])

    def test_asleep_again_it_leaves_room_for_another_profiler(self):
        job = self.job("device 0 background work 500 500 say ready await-input subscribe")
        self.assertIn("work", calls(self.attach(job)))
        self.eventually(lambda: not self.is_awake(job))
        self.assertEqual((job.communicate("\n"), job.returncode), (("0\n", ""), 0))

    def test_graphs_older_than_cupti_and_ranges(self):
        job = self.loop("push step graph 1 sync pop", "push epoch begin-capture launch node 3 1000 end-capture")
        report = self.attach(job)
        self.assertEqual(report["kernels"][0]["max_s"], 0.001)
        (step,) = report["ranges"]
        self.assertEqual(step["name"], "step")
        self.assertAlmostEqual(step["gpu_time_s"], report["kernels"][0]["time_s"], delta=0.007)
        self.assertEqual(self.attach(job, "--no-ranges")["ranges"], [])

    def test_the_recording_says_when_the_trace_began(self):
        job = self.loop()
        reports = [self.attach(job, "-o", name) for name in ("first.tally", "second.tally")]
        self.assertEqual(self.report("first.tally")["kernels"], reports[0]["kernels"])
        with closing(sqlite3.connect(self.folder / "first.tally")) as database:
            self.assertEqual(database.execute("PRAGMA user_version").fetchone(), (2,))
        both = self.report("first.tally", "second.tally")
        self.assertEqual(calls(both)["forward"], sum(calls(report)["forward"] for report in reports))
        self.assertIn("first.tally", self.gputally("attach", job.pid, "-o", "first.tally", status=1).stderr)

    def test_between_attachments_a_monitor_samples_it(self):
        job = self.loop("launch work 1 5000")
        monitor = self.start([GPUTALLY, "monitor", "-o", "monitor.tally"])
        self.eventually(lambda: self.gputally("report", "monitor.tally", status=None).returncode == 0)
        for name in ("first.tally", "second.tally"):
            self.gputally("monitor", "--duration", 1)
            self.attach(job, "-o", name)
        monitor.send_signal(signal.SIGINT)
        monitor.communicate()
        alone, merged = self.report("monitor.tally"), self.report("monitor.tally", "first.tally", "second.tally")
        self.assert_near(self.row(merged, job)["gpu_time_s"], self.row(alone, job)["gpu_time_s"], 0.1)

    def test_a_launcher_and_a_slurm_job_stand_for_their_processes(self):
        self.env["SLURM_JOB_ID"] = number = str(10**9 + os.getpid())
        ranks = [f"{PROGRAM} device 0 {FOR_EVER} launch rank{rank} 1 1000 sync again" for rank in range(2)]
        launcher = self.job(["sh", "-c", f"{ranks[0]} & {ranks[1]} & wait"])
        launcher.stdout.readline()
        del self.env["SLURM_JOB_ID"]
        stranger = self.loop()
        by_job = strict_json(self.gputally("attach", "--job", number, "-d", 0.5, "--json").stdout)
        for report in (self.attach(launcher), by_job):
            self.assertEqual(set(calls(report)), {"rank0", "rank1"})
            self.assertFalse(self.row(report, stranger)["of_job"])
        self.assertFalse(has_cupti(stranger))

    def test_a_process_that_starts_meanwhile_is_woken(self):
        launcher = self.job(["sh", "-c", f"echo ready; read line; {PROGRAM} device 0 {FOR_EVER} {STEP} again"])
        attach = self.start([GPUTALLY, "attach", str(launcher.pid), "-d", "100", "-o", "job.tally"])
        self.eventually(lambda: self.gputally("report", "job.tally", status=None).returncode == 0)
        print(file=launcher.stdin, flush=True)
        self.eventually(lambda: calls(self.report()))
        attach.send_signal(signal.SIGINT)
        self.assertIn("backward", attach.communicate()[0])

    def test_forked_workers_are_not_said_to_lack_a_guest(self):
        job = self.loop(before="fork-worker fork-worker")
        report = self.attach(job)
        self.assertEqual([(row["pid"], row["method"]) for row in report["processes"]], [(job.pid, "traced")])
        self.assertNotIn("no-guest", note_kinds(report))
        asleep = strict_json(self.gputally("attach", job.pid, "--no-trace", "--duration", 0.2, "--json").stdout)
        self.assertEqual(note_kinds(asleep) & {"no-guest", "not-woken"}, {"not-woken"})

    def test_of_processes_with_the_driver_only_one_on_a_card_is_said_to_lack_a_guest(self):
        worker = f"{PROGRAM} device 0 {FOR_EVER} {STEP} again"
        for guest in (True, False):
            launcher = self.job(["sh", "-c", f"{PROGRAM} say ready sleep 600000 & {worker} & wait"], guest=guest)
            launcher.stdout.readline()
            report = self.attach(launcher)
            (working,) = [row["pid"] for row in report["processes"] if row["of_job"]]
            notes = [note["text"] for note in report["notes"] if note["kind"] == "no-guest"]
            self.assertEqual([text.split()[1] for text in notes], [] if guest else [str(working)])

    def test_it_ends_with_the_job(self):
        job = self.job("device 0 background work 500 500 say ready await-input")
        attach = self.start([GPUTALLY, "attach", str(job.pid), "-d", "1000", "-o", "job.tally", "-q"])
        self.eventually(lambda: self.gputally("report", "job.tally", status=None).stdout.count("work "))
        self.assertEqual((job.communicate("\n"), job.returncode), (("", ""), 0))
        self.assertEqual(attach.wait(), 0)
        self.assertNotIn("trace-cut", note_kinds(self.report()))

    def test_a_job_that_only_holds_the_card(self):
        job = self.job("device 0 say ready await-input")
        report = self.attach(job)
        self.assertEqual((report["kernels"], self.row(report, job)["gpu_time_s"]), ([], 0))

    def test_what_cannot_be_attached_to(self):
        self.assertIn("no process 2147483647", self.gputally("attach", 2**31 - 1, status=1).stderr)
        self.assertIn("job none has no process", self.gputally("attach", "--job", "none", status=1).stderr)
        self.assertIn("gputally run", self.gputally("attach", "python", status=2).stderr)
        self.gputally("attach", status=2)
        run = self.start_run(program("device 0 say ready await-input"))
        self.assertIn("started by `gputally run`", self.gputally("attach", run.pid, status=1).stderr)
        self.assertIn("not-on-gpu", note_kinds(self.attach(self.job(["sh", "-c", "echo ready; read line"]))))

    @unittest.skipIf(os.geteuid(), "only root can act as another user")
    def test_only_the_owner_and_root_may(self):
        self.open_to_others()
        job = self.loop_of(OWNER)
        command = ["./gputally", "attach", str(job.pid), "-d", "0.3"]
        self.assertIn("only its owner or root", self.execute(command, user=OTHER, status=1).stderr)
        self.assertFalse(has_cupti(job))
        for user in (OWNER, 0):
            self.assertIn("backward", self.execute(command, user=user).stdout)


class Python(DormantTest, PythonTest):
    def check_lines(self, python, guest):
        job = self.job([python, self.script(LOOP)], guest=guest)
        report = self.attach(job, "--force", "-o", "job.tally", seconds=1)
        self.assertEqual((report["lines"][0]["line"], report["lines"][0]["callee"]), (3, "time.sleep"))
        self.assertIn("train.py:3", self.gputally("report", "job.tally").stdout)
        self.assertNotIn("gputally-stacks", threads_of(job))
        job.kill()
        return report

    def test_with_a_guest_it_has_the_lines_and_the_finding_of_run(self):
        whole = self.record([PYTHONS[0], self.script(LOOP.replace("while True", "for step in range(40)"))])

        def check(python):
            report = self.check_lines(python, guest=True)
            self.assertEqual(*[(each["findings"][0]["kind"], each["findings"][0]["line"]) for each in (report, whole)])

        self.each_python(check)

    def test_without_one_it_has_telemetry_lines_and_advice(self):
        def check(python):
            report = self.check_lines(python, guest=False)
            self.assertEqual((report["kernels"], report["lines"][0]["gpu_idle_s"]), ([], None))
            self.assertGreater(report["lines"][0]["host_time_s"], 0.2)
            self.assertGreater(report["energy_j"], 0)
            self.assertIn("gputally env", self.note(report, "no-guest"))

        self.each_python(check)
