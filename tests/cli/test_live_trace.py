"""`ps --trace`, `t` in `top` and `serve --trace`: true shares for jobs that nobody wrapped."""

import os
import unittest

from dormant import DormantTest, has_cupti
from machine import GPUTALLY, note_kinds, strict_json
from serving import ServeTest
from test_top import TopTest

OWNER = 65534


class Ps(DormantTest):
    def ps(self, *options):
        return strict_json(self.gputally("ps", "--json", "--window", 1, *options).stdout)

    def test_all_with_a_guest_are_traced_over_one_window(self):
        self.machine(gpus=2)
        jobs = [self.loop("launch work 1 2000 sync sleep 30"), self.loop("launch work 1 6000 sync sleep 30")]
        bare = self.job("device 1 say ready duty 50 600000", guest=False)
        self.assertEqual({row["method"] for row in self.ps()["processes"]}, {"sampled"})
        self.assertFalse(any(map(has_cupti, jobs)))
        report = self.ps("--trace")
        rows = [self.row(report, job) for job in jobs]
        for row in rows:
            self.assertEqual(row["method"], "traced")
            self.assertLess(row["share_high_pct"] - row["share_low_pct"], 1)
        self.assert_near(rows[1]["share_pct"] / rows[0]["share_pct"], 3, 0.35)
        self.assertEqual(self.row(report, bare)["method"], "sampled")
        self.assertIn("gputally env", self.note(report, "no-guest"))
        self.assertTrue(self.attach(jobs[0])["kernels"])

    def test_only_the_chosen_gpus_jobs_are_woken(self):
        self.machine(gpus=2)
        job = self.loop()
        self.ps("--trace", "--gpu", 1)
        self.assertFalse(has_cupti(job))

    @unittest.skipIf(os.geteuid(), "only root can act as another user")
    def test_another_users_job_needs_all_users(self):
        self.open_to_others()
        theirs, ours = self.loop_of(OWNER, "launch work 1 2000 sync sleep 20"), self.loop_of(0)
        self.assertIn("not-woken", note_kinds(self.ps("--trace")))
        self.assertFalse(has_cupti(theirs))
        report = self.ps("--trace", "--all-users")
        self.assertEqual([self.row(report, job)["method"] for job in (theirs, ours)], ["traced"] * 2)
        self.assertTrue(1 < self.row(report, theirs)["share_pct"] <= 10)


class Serve(DormantTest, ServeTest):
    def test_it_wakes_those_that_come_later_and_lets_them_go(self):
        self.serve("--trace")
        job = self.loop()
        self.page_when(lambda page: (page.sum("process_traced_seconds_total", pid=job.pid) or 0) > 0.3)
        self.assertIn("another gputally", self.gputally("attach", job.pid, status=1).stderr)
        self.stop()
        self.assertTrue(self.attach(job)["kernels"])

    def test_it_takes_over_from_an_attach(self):
        job = self.loop()
        attach = self.start([GPUTALLY, "attach", str(job.pid), "-d", "1000"])
        self.eventually(lambda: has_cupti(job))
        self.serve("--trace")
        attach.kill()
        self.page_when(lambda page: page.series("process_info", pid=job.pid, method="traced"))


class Top(DormantTest, TopTest):
    def test_a_key_wakes_them_and_puts_them_back_to_sleep(self):
        job = self.loop()
        self.top(size=(120, 24))
        self.see(rf"{job.pid} .* sampled ")
        self.assertFalse(has_cupti(job))
        self.press("t", then=rf"{job.pid} .* exact +traced ")
        self.press("t", then=rf"{job.pid} .* sampled ")
        self.assertTrue(self.attach(job)["kernels"])
