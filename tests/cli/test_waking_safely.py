"""Waking a guest and putting it to sleep never harms its job."""

import os
import signal
import unittest
from pathlib import Path

from dormant import FOR_EVER, STEP, DormantTest, has_cupti
from machine import FILTERED, GPUTALLY, calls, note_kinds, program, strict_json

GRAPH = "begin-capture launch node 3 1000 end-capture"
# The fake GPU's queue is then always full, so these threads spend all their time inside launches.
THREADS = "background first 1000 0 background second 700 0"
needs_two_cpus = unittest.skipIf(len(os.sched_getaffinity(0)) < 2, "threads never run side by side")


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

    @needs_two_cpus
    def test_a_first_subscription_beside_a_graphs_update(self):
        self.crashes(f"{GRAPH} update-graphs subscribe", signal.SIGABRT)


class FirstWake(DormantTest):
    UPDATING = f"device 0 {GRAPH} update-graphs {FOR_EVER} graph 1 sync again"

    def test_a_job_that_updates_its_graphs_keeps_its_cpus(self):
        job = self.job(self.UPDATING)
        self.assertEqual(set(calls(self.attach(job))), {"node"})
        self.assertEqual(os.sched_getaffinity(job.pid), os.sched_getaffinity(0))

    def filtered(self, answer, steps):
        return self.job(steps, under=[FILTERED, "sched_setaffinity", answer])

    def test_where_threads_cannot_be_held_only_a_job_without_graphs_is_woken(self):
        for answer in ("refuse", "kill"):
            job = self.filtered(answer, self.UPDATING)
            self.assertIn("refused", self.note(self.attach(job, seconds=2), "threads-not-held"))
            self.assertFalse(has_cupti(job))
            job.kill()
            job = self.filtered(answer, f"device 0 {FOR_EVER} {STEP} again")
            self.assertEqual(set(calls(self.attach(job))), {"forward", "backward"})
            job.kill()

    @needs_two_cpus
    def test_a_sandbox_that_only_pretends_to_hold_threads(self):
        job = self.filtered("ignore", self.UPDATING)
        self.assertIn("refused", self.note(self.attach(job, seconds=2), "threads-not-held"))

    def test_planned_turns_need_not_hold_threads(self):
        command = program(f"device 0 {GRAPH} update-graphs repeat 1000 graph 1 sync again")
        run = [GPUTALLY, "run", "-o", "job.tally", "--trace-share", "50", "--", *command]
        self.execute([FILTERED, "sched_setaffinity", "refuse", *run])
        self.assertEqual(set(calls(self.report())), {"node"})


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

    def test_no_trace_leaves_the_guest_asleep(self):
        job = self.loop()
        report = self.attach(job, "--no-trace")
        self.assertIn("--no-trace", self.note(report, "not-woken"))
        self.assertEqual(self.row(report, job)["method"], "sampled")
        self.assertFalse(has_cupti(job))

    def test_it_refuses_while_graphs_are_captured(self):
        job = self.loop(f"{GRAPH} graph 1 sync")
        for _ in range(2):
            report = self.attach(job, seconds=4)
            self.assertIn("refused", self.note(report, "capturing"))
            self.assertEqual(report["kernels"], [])
        self.assertFalse(has_cupti(job))

    def test_planned_turns_start_cupti_before_the_job_can_call_cuda(self):
        self.start_run(program("device 0 say ready await-input"), "--trace-share", "0.01")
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
        attach = self.start([GPUTALLY, "attach", str(job.pid), "-d", "1000", "-o", "job.tally"])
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
        self.assertIn("another gputally", self.gputally("attach", job.pid, status=1).stderr)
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
