"""Tracing in turns: `run --trace-share`, and what is kept past `--max-size`."""

import bisect
import random
import shutil
import sqlite3
from contextlib import closing

from machine import GPUTALLY, SECOND, MachineTest, calls, note_kinds, program, strict_json
from pythons import PYTHONS, PythonTest
from truth import true_energy_j

STEP = "push step launch forward 2 500 launch backward 1 2000 sync pop sleep 2"
TURN_NS = SECOND // 20

# A flood fills the recording, and then the job settles into a loop that waits for its input.
LATE_LOOP = """import select, sys, time, fake_gpu
print("ready", flush=True)
for launch in range(300000):
    fake_gpu.launch(b"flood", 10 + launch * launch % 97)
while not select.select([sys.stdin], [], [], 0)[0]:
    time.sleep(0.02)
    fake_gpu.launch(b"forward", 2000000), fake_gpu.launch(b"backward", 3000000)
    fake_gpu.synchronize()
"""


class Scaling(MachineTest):
    """A real training run, of which only random turns are imported."""

    def setUp(self):
        super().setUp()
        self.source = self.capture("gpt")
        self.whole = self.imported(self.source)
        self.header, *lines = (self.source / "activities.csv").read_text().splitlines()
        self.lines = sorted(line for line in lines if line.split(",")[4] in ("kernel", "memcpy", "memset"))
        self.starts = [int(line.partition(",")[0]) for line in self.lines]

    def thinned(self, seed, share):
        draw, stretch_ns, pid = random.Random(seed), int(TURN_NS / share), self.whole["processes"][0]["pid"]
        first, last = self.starts[0], self.starts[-1]
        starts = [start + draw.randrange(stretch_ns - TURN_NS) for start in range(first, last, stretch_ns)]
        turns = [(start, start + TURN_NS) for start in starts]
        kept = [self.lines[slice(*(bisect.bisect(self.starts, end) for end in turn))] for turn in turns]
        *earlier, latest = [(rows[0].split(",")[0], rows[-1].split(",")[1]) for rows in kept if rows]

        def spans(rows):
            return "process,pid,start_ns,end_ns\n" + "".join(f"0,{pid},{start},{end}\n" for start, end in rows)

        folder = self.tables(
            **{name: (self.source / f"{name}.csv").read_text() for name in ("gpus", "samples", "process_samples")},
            activities="\n".join([self.header, *(line for rows in kept for line in rows), ""]),
            processes="process,pid,traced,trace_share,trace_start_ns,trace_end_ns\n"
            f"0,{pid},1,{share},{latest[0]},{latest[1]}\n",
            holds=f"process,pid,gpu,start_ns,end_ns,compute\n0,{pid},0,{first},{last},1\n",
            earlier_traces=spans(earlier),
            turns=spans(turns),
        )
        return self.imported(folder)

    def test_the_leading_kernels_intervals_hold_and_are_of_use(self):
        held, widths = [], []
        for seed in range(8):
            report = self.thinned(seed, 0.05)
            self.assertAlmostEqual(report["energy_j"], self.whole["energy_j"])
            rows = {row["name"]: row for row in report["kernels"]}
            for truth in self.whole["kernels"][:10]:
                row = rows[truth["name"]]
                self.assertEqual(row["time_method"], "estimated")
                held += [row["time_low_s"] <= truth["time_s"] <= row["time_high_s"]]
                held += [row["calls_low"] <= truth["calls"] <= row["calls_high"]]
                widths += [(row["time_high_s"] - row["time_low_s"]) / truth["time_s"]]
            self.assert_near(*(sum(row["time_s"] for row in each["kernels"]) for each in (report, self.whole)), 0.05)
            self.assert_near(*(sum(row["energy_j"] for row in each["kernels"]) for each in (report, self.whole)), 0.05)
            self.assertAlmostEqual(sum(row["share_pct"] for row in report["kernels"]), 100)
        self.assertGreaterEqual(sum(held) / len(held), 0.93)
        self.assertLess(sorted(widths)[len(widths) // 2], 0.7)

    def test_bytes_have_an_interval_and_all_intervals_outlast_combining(self):
        self.assertEqual({row["bytes_high"] - row["bytes_low"] for row in self.whole["copies"]}, {0})
        alone = self.thinned(0, 0.2)
        truth = self.whole["copies"][0]
        (row,) = [row for row in alone["copies"] if row["name"] == truth["name"]]
        for size in (row["bytes"], truth["bytes"]):
            self.assertTrue(row["bytes_low"] < size < row["bytes_high"], (row, size))
        shutil.copy(self.folder / "job.tally", self.folder / "far.tally")
        for name in ("job", "far"):
            with closing(sqlite3.connect(self.folder / f"{name}.tally")) as database:
                database.executescript(
                    f"UPDATE run SET source = 'run', host = '{name}'; UPDATE gpus SET uuid = 'GPU-{name}'"
                )
        (one,), (both,) = (
            [each for each in self.report(*files)["copies"] if each["name"] == truth["name"]]
            for files in (["job.tally"], ["job.tally", "far.tally"])
        )
        self.assertEqual(both["time_method"], "estimated")
        for end in ("bytes_low", "bytes_high", "calls_low", "calls_high", "time_low_s", "time_high_s"):
            self.assert_near(both[end], 2 * one[end], 1e-6)

    def test_the_layers_in_a_turn_that_is_shorter_than_a_step_are_no_steps(self):
        report = self.thinned(0, 0.05)
        self.assertEqual((report["steps"], report["findings"], report["turn_s"]), ([], [], None))
        self.assertIn("too short", self.note(report, "short-turns"))

    def test_a_whole_trace_has_exact_counts(self):
        for row in self.whole["kernels"]:
            self.assertEqual((row["calls_low"], row["calls_high"]), (row["calls"], row["calls"]))
        self.assertIsNone(self.whole["turn_s"])


class TraceShare(MachineTest):
    def test_counts_are_scaled_up_and_steps_come_from_one_turn(self):
        report = self.record(f"device 0 repeat 800 {STEP} again", "--trace-share", 40)
        self.assertLessEqual({"in-turns", "one-turn"}, note_kinds(report))
        self.assertNotIn("no-guest", note_kinds(report))
        (seen,) = strict_json(
            self.gputally(
                "query", "--json", "job.tally", "SELECT count(*) n FROM activities WHERE name='backward'"
            ).stdout
        )
        self.assertLess(seen["n"], 560)
        backward = report["kernels"][0]
        self.assertEqual(
            (backward["name"], backward["time_method"], backward["max_s"]), ("backward", "estimated", 2e-3)
        )
        self.assert_near(backward["calls"], 800, 0.25)
        self.assertLess(backward["calls_low"], backward["calls_high"])
        self.assert_near(report["energy_j"], true_energy_j(self.folder, 2.4), 0.12)
        (loop,), (step,) = report["steps"], report["ranges"]
        self.assertAlmostEqual(loop["gpu_time_s"], 0.003, delta=0.0003)
        self.assertLessEqual(loop["count"] * 0.005, report["turn_s"] + 0.01)
        self.assertAlmostEqual(step["calls"], loop["count"], delta=2)
        self.assertIn("in the turn at", self.text)
        self.assertEqual(self.report("job.tally", "--steps")["kernels"][0]["time_method"], "traced")
        with closing(sqlite3.connect(self.folder / "job.tally")) as database:
            self.assertEqual(database.execute("PRAGMA user_version").fetchone(), (2,))
        self.gputally("export", "job.tally", "--to", "tables", "-o", "tables")
        (waits,) = [row for row in report["api_calls"] if row["name"] == "cudaDeviceSynchronize"]
        self.assertTrue(waits["time_low_s"] < waits["time_s"] < waits["time_high_s"], waits)
        self.assertIn("Only some turns", self.gputally("nvprof", "-i", "job.tally").stderr)
        self.assertIn("in turns", self.gputally("query", "job.tally", "SELECT 1").stderr)
        self.gputally("run", "-q", "-o", "whole.tally", "--", *program(f"device 0 repeat 100 {STEP} again"))
        self.assertNotRegex(self.gputally("diff", "whole.tally", "job.tally").stdout, r"2\.00 ms +\d\d\.\d ms +kernel")
        self.assertEqual(self.imported(self.folder / "tables")["kernels"], report["kernels"])

    def test_a_job_that_ends_before_its_first_turn(self):
        report = self.record("device 0 launch work 1 1000 sync", "--trace-share", 0.01)
        self.assertEqual((report["kernels"], report["findings"]), ([], []))
        self.assertIn("Raise --trace-share", self.note(report, "in-turns"))

    def test_others_sample_it(self):
        self.start_run(program("device 0 say ready duty 50 600000"), "--trace-share", "5")
        (row,) = strict_json(self.gputally("ps", "--json", "--window", 2).stdout)["processes"]
        self.assertEqual(row["method"], "sampled")

    def test_what_it_cannot_go_with(self):
        for other in ("--no-trace", "--operators", "--calibrate", "--api-trace", "--whole-graphs"):
            self.assertIn(other, self.gputally("run", "--trace-share", 2, other, "true", status=125).stderr)
        for share in ("0", "101"):
            self.assertIn("--trace-share", self.gputally("run", "--trace-share", share, "true", status=125).stderr)


class WholeGraphs(MachineTest):
    def test_a_graph_is_one_kernel(self):
        steps = "device 0 begin-capture launch node 3 1000 end-capture repeat 30 push step graph 1 sync pop again"
        report = self.record(steps, "--whole-graphs")
        self.assertEqual(calls(report), {"[graph 2]": 30})
        self.assertEqual((report["graphs"][0]["calls"], report["steps"][0]["count"]), (30, 30))
        self.assert_near(report["ranges"][0]["gpu_time_s"], 0.09, 0.1)


class PastMaxSize(PythonTest):
    def has_a_turn_of_the_loop(self):
        """On a slow machine the flood has turns too."""
        report = self.report()
        is_analysed = report["turn_s"] and report["steps"] and report["lines"]
        return is_analysed and "flood" not in calls(self.report("job.tally", "--from", report["turn_start_s"]))

    def test_the_latest_turn_has_steps_and_lines_and_the_totals_stay_whole(self):
        run = self.start_run([PYTHONS[0], self.script(LATE_LOOP)], "--max-size", "512K")
        self.eventually(self.has_a_turn_of_the_loop)
        run.communicate("\n")
        report = self.report()
        self.assertIn("detail-ended", note_kinds(report))
        self.assertLessEqual((self.folder / "job.tally").stat().st_size, 512 << 10)
        self.assertEqual((calls(report)["flood"], report["kernels"][0]["time_method"]), (300000, "traced"))
        self.assertAlmostEqual(report["steps"][0]["gpu_time_s"], 0.005, delta=0.0005)
        self.assertEqual((report["lines"][0]["line"], report["lines"][0]["callee"]), (6, "time.sleep"))
        turn = self.report("job.tally", "--from", report["turn_start_s"])
        self.assertEqual(set(calls(turn)), {"forward", "backward"})
        self.assertEqual(turn["kernels"][0]["median_s"], 0.003)
        across = self.gputally("report", "job.tally", "--from", 0.01, "--to", report["turn_start_s"] + 0.05, status=2)
        self.assertIn("the nearest with every event is --from", across.stderr)
        after = str(report["turn_start_s"] + report["turn_s"] + 0.001)
        self.assertIn("only totals", self.execute([GPUTALLY, "report", "job.tally", "--from", after], status=1).stderr)
