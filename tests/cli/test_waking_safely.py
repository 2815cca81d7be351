"""Waking a guest and putting it to sleep never harms its job."""

import shutil
import signal
from pathlib import Path

from dormant import FOR_EVER, STEP, DormantTest, has_cupti
from machine import BUILD, GPUTALLY, calls, note_kinds, program, strict_json

GRAPH = "begin-capture launch node 3 1000 end-capture"
# The fake GPU's queue is then always full, so these threads spend all their time inside launches.
THREADS = "background first 1000 0 background second 700 0"


class KnownCrashes(DormantTest):
    """The fake CUPTI does crash, where the real one has been seen to."""

    def crashes(self, steps, number):
        self.env["ASAN_OPTIONS"] = self.env["TSAN_OPTIONS"] = "handle_segv=0"
        self.execute(program(f"device 0 {steps}"), status=-number)

    def test_a_graph_after_finalising(self):
        self.crashes(f"{GRAPH} take-cupti graph 1 cupti cuptiFinalize 0 graph 1", signal.SIGSEGV)

    def test_whole_graphs_after_a_late_load(self):
        self.execute(program(f"device 0 take-cupti cupti cuptiActivityEnable 51 {GRAPH} graph 1"))
        self.crashes(f"{GRAPH} take-cupti cupti cuptiActivityEnable 51 graph 1", signal.SIGSEGV)

    def test_switching_beside_a_launch(self):
        switch = "cupti cuptiActivityEnable 10 sleep 5 cupti cuptiActivityDisable 10 sleep 5"
        self.crashes(f"take-cupti {THREADS} repeat 3000 {switch} again", signal.SIGABRT)


class Waking(DormantTest):
    def test_threads_that_are_always_launching_and_a_graph(self):
        job = self.loop("graph 1", f"{GRAPH} {THREADS}")
        for _ in range(5):
            self.assertLessEqual(set(calls(self.attach(job, seconds=0.1))), {"node", "first", "second"})
        report = self.attach(job)
        self.assertEqual(
            {row["name"]: row["max_s"] for row in report["kernels"]}, {"node": 1e-3, "first": 1e-3, "second": 7e-4}
        )

    def test_threads_that_are_nearly_always_waiting_for_the_gpu(self):
        job = self.loop("launch work 1 8000 sync", "waiting other 5000")
        for _ in range(5):
            self.assertGreater(calls(self.attach(job, seconds=0.2), "api_calls")["cudaDeviceSynchronize"], 1)

    def test_nothing_is_woken_unless_the_risk_is_accepted(self):
        job = self.loop()
        report = strict_json(self.gputally("attach", job.pid, "-d", 0.5, "--json").stdout)
        self.assertIn("--risk-crash", self.note(report, "not-woken"))
        self.assertEqual(self.row(report, job)["method"], "sampled")
        for command in ("ps", "top", "serve"):
            self.assertIn("--risk-crash", self.gputally(command, "--trace", status=2).stderr)
        self.assertIn("--risk-crash", self.gputally("run", "--trace-share", 2, "true", status=125).stderr)
        for short in ("--ri", "--risk-cras"):
            self.assertIn("write out --risk-crash", self.gputally("attach", job.pid, short, status=2).stderr)
        self.assertFalse(has_cupti(job))

    def test_it_refuses_in_jax_which_run_still_traces(self):
        plugin = shutil.copy(BUILD / "fake" / "nvml" / "libnvidia-ml.so.1", self.folder / "xla_cuda_plugin.so")
        self.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"
        preloading = ["env", f"LD_PRELOAD={plugin}"]
        job = self.job([*preloading, *program(f"device 0 {FOR_EVER} {STEP} again")])
        report = self.attach(job)
        self.assertIn("JAX", self.note(report, "unsafe-runtime"))
        self.assertEqual(self.row(report, job)["method"], "sampled")
        self.assertFalse(has_cupti(job))
        command = [*preloading, *program(f"device 0 repeat 100 {STEP} again")]
        self.gputally("run", "-o", "turns.tally", "--risk-crash", "--trace-share", 50, "--", *command)
        self.assertIn("JAX", self.note(self.report("turns.tally"), "unsafe-runtime"))
        self.gputally("run", "-o", "whole.tally", "--", *command)
        self.assertEqual(calls(self.report("whole.tally")), {"forward": 200, "backward": 100})

    def test_it_refuses_while_graphs_are_captured(self):
        job = self.loop(f"{GRAPH} graph 1 sync")
        for _ in range(2):
            report = self.attach(job, seconds=4)
            self.assertIn("refused", self.note(report, "capturing"))
            self.assertEqual(report["kernels"], [])
        self.assertFalse(has_cupti(job))

    def test_planned_turns_start_cupti_before_the_job_can_call_cuda(self):
        self.start_run(program("device 0 say ready await-input"), "--risk-crash", "--trace-share", "0.01")
        (row,) = strict_json(self.gputally("ps", "--json").stdout)["processes"]
        self.assertIn("libcupti", Path(f"/proc/{row['pid']}/maps").read_text())

    def test_it_stays_subscribed_only_where_calls_overlap(self):
        for threads, stays in (("background first 500 500", False), (THREADS, True)):
            job = self.job(f"device 0 {threads} say ready await-input subscribe await-input")
            self.assertTrue(self.attach(job)["kernels"])
            self.eventually(lambda job=job: not self.is_awake(job))
            print(file=job.stdin, flush=True)
            self.assertEqual(job.stdout.readline() != "0\n", stays)
            job.kill()

    def test_a_cupti_that_cannot_choose_single_calls(self):
        self.machine(cupti="old-cupti/libcupti.so.11.8")
        self.assertEqual(set(calls(self.attach(self.loop()))), {"forward", "backward"})

    def start_attach(self, job):
        attach = self.start([GPUTALLY, "attach", "--risk-crash", str(job.pid), "-d", "1000", "-o", "job.tally"])
        self.eventually(lambda: "forward" in self.gputally("report", "job.tally", status=None).stdout)
        return attach

    def test_it_falls_asleep_when_the_attacher_is_killed(self):
        job = self.loop()
        attach = self.start_attach(job)
        self.assertTrue(self.is_awake(job))
        attach.kill()
        self.eventually(lambda: not self.is_awake(job))
        self.assertEqual(set(calls(self.attach(job))), {"forward", "backward"})

    def test_one_attacher_at_a_time_and_the_next_at_once(self):
        job = self.loop()
        attach = self.start_attach(job)
        self.assertIn("another gputally", self.gputally("attach", "--risk-crash", job.pid, status=1).stderr)
        attach.kill()
        attach.wait()
        self.assertEqual(set(calls(self.attach(job))), {"forward", "backward"})

    def test_a_stopped_attacher_loses_only_that_time(self):
        job = self.loop()
        attach = self.start_attach(job)
        attach.send_signal(signal.SIGSTOP)
        self.eventually(lambda: not self.is_awake(job))
        attach.send_signal(signal.SIGCONT)
        self.eventually(
            lambda: (
                self.gputally("query", "--csv", "job.tally", "SELECT count(*) FROM earlier_traces").stdout.split()[1]
                == "1"
            )
        )

    def test_a_stopped_job_is_sampled_and_goes_on(self):
        job = self.loop()
        job.send_signal(signal.SIGSTOP)
        self.assertIn("no-answer", note_kinds(self.attach(job)))
        job.send_signal(signal.SIGCONT)
        self.assertEqual(set(calls(self.attach(job))), {"forward", "backward"})

    def test_it_refuses_beside_another_profiler(self):
        job = self.loop(before="subscribe")
        report = self.attach(job)
        self.assertIn("refused", self.note(report, "cupti-taken"))
        self.assertEqual((report["kernels"], self.row(report, job)["method"]), ([], "sampled"))

    def test_it_gives_way_to_a_later_one(self):
        job = self.job("device 0 background forward 500 500 say ready await-input take-cupti await-input")
        attach = self.start_attach(job)
        print(file=job.stdin, flush=True)
        self.eventually(lambda: "cupti-taken" in note_kinds(self.report()))
        attach.send_signal(signal.SIGINT)
        attach.communicate()
        self.assertIn("refused", self.note(self.attach(job), "cupti-taken"))
        self.assertEqual((job.communicate("\n"), job.returncode), (("", ""), 0))

    def test_without_cupti_it_says_how_to_get_one(self):
        self.env["GPUTALLY_CUPTI"] = "/nowhere/libcupti.so.13"
        job = self.loop()
        self.assertIn("gputally env", self.note(self.attach(job), "no-cupti"))
        self.assertFalse(has_cupti(job))

    def test_a_job_that_forks(self):
        self.env["TSAN_OPTIONS"] = "atexit_sleep_ms=0"
        self.env["ASAN_OPTIONS"] = "detect_leaks=0"  # a child would take what other threads hold for leaks
        job = self.job(f"device 0 {FOR_EVER} launch work 1 1000 sync fork again")
        self.assertEqual(set(calls(self.attach(job))), {"work"})
