"""The report's tables and traces, with filters and sorting; and diff."""

import csv
import io
import random

from machine import calls, strict_json
from story import KERNELS, MS, Story, StoryTest


class Views(StoryTest):
    def text(self, *options, **more):
        done = self.gputally("report", "job.tally", *options, **more)
        return done.stderr if done.returncode else done.stdout

    def rows(self, *options):
        return list(csv.DictReader(io.StringIO(self.text("--csv", *options))))

    def names(self, *options):
        return [row["name"] for row in self.rows(*options)]

    def mixed(self):
        story = Story().read(power_w=100).work("cudaMalloc", 1000, kind="api").copy(1000).work("_Z3addPf", 300, grid=8)
        story.now = 1000 * MS
        story.work("add_more", 100, pid=11).work("add_more", 200, pid=11).work("far", 50, gpu=1, pid=12)
        story.now = 2000 * MS
        return self.tell(story.read(power_w=100))

    def test_percentiles_and_the_warm_up(self):
        story = Story()
        for duration in [900, 600, 400] + [200] * 97:
            story.work("warms", duration)
        for duration in [100, 50, 75] * 30:
            story.work("varies", duration)
        warms, varies = self.tell(story)["kernels"]
        figures = [warms[key] * 1e6 for key in ("first_s", "warmup_time_s", "steady_avg_s", "median_s", "p99_s")]
        self.assertEqual([round(figure) for figure in figures], [900, 1900, 200, 200, 603])
        self.assertEqual((warms["warmup_calls"], varies["warmup_calls"]), (3, 0))

    def test_generated_names_keep_the_end_that_tells_them_apart(self):
        stem = "product" + "_128x256" * 12
        self.tell(Story().work(f"{stem}_NNT", 200).work(f"{stem}_TNT", 100))
        self.assertRegex(self.text(), r"product_\w+\.\.\.\w+_NNT\n.* product_\w+\.\.\.\w+_TNT\n")
        self.assertLessEqual(max(map(len, self.text().splitlines())), 100)

    def test_filters(self):
        self.mixed()
        for options, expected in {
            "--from 0.5": {"add_more": 2, "far": 1},
            "--to 0.5": {"add(float*)": 1},
            "--gpu 1": {"far": 1},
            "--pid 10,12": {"add(float*)": 1, "far": 1},
            "--kernel add": {"add(float*)": 1},
            "--kernel _Z3addPf": {"add(float*)": 1},
            "--kernel ad": {"add(float*)": 1, "add_more": 2},
            "--kernel ad --pid 11": {"add_more": 2},
        }.items():
            self.assertEqual(calls(self.report("job.tally", *options.split())), expected, options)
        window = self.report("job.tally", "--from", 0.5, "--to", 1.5, "--gpu", 0)
        self.assertEqual((window["duration_s"], window["energy_j"]), (1, 100))
        self.assertEqual([row["pid"] for row in window["processes"]], [11])
        self.assertEqual([gpu["counted"] for gpu in window["gpus"]], [True, False])

    def test_a_filter_hides_nothing_from_the_ledger(self):
        whole = self.imported(self.capture("shared-saturated"))
        (row,) = self.report("job.tally", "--pid", 993, "--kernel", "one_thread")["kernels"]
        self.assertEqual((row["name"], row["time_s"]), (whole["kernels"][0]["name"], whole["kernels"][0]["time_s"]))

    def test_mistakes_are_named(self):
        self.mixed()
        for options, cause in {
            "--from 5": "lasts 2 s",
            "--from soon": "'soon'",
            "--gpu 7": "no GPU '7'",
            "--pid 99": "no process 99",
            "--pid 10,": "process ids",
            "--kernel absent": "matches no work",
            "--sort speed": "no column 'speed'",
            "--table gpu_trace --show start_s,calls": "no column 'calls'",
            "--reverse": "needs --sort",
            "--table histogram": "--kernel",
        }.items():
            self.assertIn(cause, self.text(*options.split(), status=2))

    def test_sorting(self):
        self.mixed()
        self.assertEqual(self.names("--sort", "avg_s"), ["add(float*)", "add_more", "far"])
        self.assertEqual(self.names("--sort", "calls")[0], "add_more")
        self.assertEqual(self.names("--sort", "name", "--reverse")[0], "far")
        self.assertEqual([row["pid"] for row in self.rows("--table", "processes", "--sort", "pid")], ["12", "11", "10"])
        self.assertRegex(self.text("--sort", "min_s"), r"Min  Kernel\n")
        self.assertEqual(
            self.text("--table", "kernels", "--show", "calls,name", "--top", 1).split()[:2], ["Calls", "Kernel"]
        )

    def test_traces(self):
        self.mixed()
        copy, kernel, *rest = strict_json(self.text("--table", "gpu_trace", "--json"))
        self.assertEqual(
            (copy["bytes"], copy["bytes_per_s"], copy["memory_kinds"]), (1 << 20, 1000 << 20, "pinned>device")
        )
        self.assertEqual((kernel["name"], kernel["grid"], kernel["duration_s"]), ("add(float*)", "8x1x1", 300e-6))
        self.assertEqual(
            [(row["start_s"], row["grid"]) for row in rest], [(1, None), (1.000102, None), (1.000304, None)]
        )
        self.assertEqual(self.names("--table", "api_trace"), ["cudaMalloc"])
        self.assertEqual(self.names("--table", "gpu_trace", "--from", 1, "--gpu", 0), ["add_more"] * 2)

    def test_a_long_trace_streams_and_sorts(self):
        chance, story = random.Random(1), Story()
        durations = chance.sample(range(1, 10001), 10000)
        for duration in durations:
            story.work("k", duration)
        self.tell(story)

        def listed(*options):
            return [round(float(row["duration_s"]) * 1e6) for row in self.rows("--table", "gpu_trace", *options)]

        self.assertEqual(listed(), durations)
        self.assertEqual(listed("--top", 5000), durations[:5000])
        self.assertEqual(listed("--sort", "duration_s", "--top", 3), [10000, 9999, 9998])
        self.assertEqual(listed("--sort", "duration_s", "--reverse"), sorted(durations))
        self.assertEqual(len(self.text("--table", "gpu_trace").splitlines()), 10001)

    def test_one_kernel(self):
        self.tell(Story().steps(500, 2).steps(1500))
        report = self.report("job.tally", "--kernel", "alpha")
        bars, steps = report["histogram"], report["over_time"]
        self.assertEqual([bar["calls"] for bar in bars], [1500, *[0] * 10, 500])
        self.assertEqual((bars[0]["from_s"], bars[-1]["to_s"]), (400e-6, 800e-6))
        self.assertEqual((steps[0]["avg_s"], steps[-1]["avg_s"]), (800e-6, 400e-6))
        self.assertEqual(sum(step["calls"] for step in steps), 2000)
        self.assertEqual(len(self.rows("--kernel", "alpha", "--table", "histogram")), 12)
        text = self.text("--kernel", "alpha")
        self.assertRegex(text, r"(?s)Warm-up.*\n *800 us +500 +400 us.*1,500  █+\n.*over time")
        self.assertLessEqual(max(map(len, text.splitlines())), 100)


class Diff(StoryTest):
    def diff(self, a, b, *options, status=0):
        self.tell(a, "a.tally")
        self.tell(b, "b.tally")
        self.text = self.gputally("diff", "a.tally", "b.tally", *options, status=status).stdout
        result = strict_json(self.gputally("diff", "a.tally", "b.tally", "--json", *options, status=status).stdout)
        self.verdicts = {row["name"]: row["verdict"] for row in result["kernels"]}
        self.totals = {row["name"]: row for row in result["totals"]}
        return result

    def test_each_kind_of_change(self):
        a = Story().steps(50, kernels={"same": 100, "slows": 100, "speeds": 100, "repeats": 100, "goes": 100})
        b = Story().steps(50, kernels={"same": 101, "slows": 400, "speeds": 50, "repeats": 100, "comes": 100})
        first = self.diff(a, b.steps(50, kernels={"repeats": 100}))["kernels"][0]
        expected = {"slows": "slower", "speeds": "faster", "repeats": "more-calls", "comes": "new", "goes": "gone"}
        self.assertEqual(self.verdicts, {"same": "within-noise", **expected})
        self.assertEqual((first["name"], first["avg_change_pct"], first["time_change_s"]), ("slows", 300, 0.015))
        self.assertRegex(self.text, r"slower +100 us +400 us +\+300.0%")
        rows = csv.DictReader(io.StringIO(self.gputally("diff", "a.tally", "b.tally", "--csv").stdout))
        self.assertEqual({row["name"]: row["verdict"] for row in rows}, self.verdicts)

    def test_noise_is_no_change(self):
        def noisy(seed, factor=1):
            chance, story = random.Random(seed), Story()
            for _ in range(40):
                story.work("k", factor * chance.uniform(100, 300))
            return story

        changes = [self.diff(noisy(seed), noisy(seed + 9), "--fail-above", 0)["kernels"][0] for seed in range(6)]
        self.assertGreater(max(abs(change["avg_change_pct"]) for change in changes), 5)
        self.assertEqual({change["verdict"] for change in changes}, {"within-noise"})
        self.diff(noisy(1), noisy(2, 1.5), "--fail-above", 0, status=1)

    def test_the_limit(self):
        a, b = Story().steps(50), Story().steps(50, kernels={**KERNELS, "beta": 180})
        self.assertTrue(self.diff(a, b, "--fail-above", 10, status=1)["failed"])
        self.assertRegex(self.text, r"Failed .*beta \+20.0%")
        self.assertFalse(self.diff(a, b, "--fail-above", 25)["failed"])
        self.diff(a, b, "--fail-above", 10, "--kernel", "alpha")
        self.diff(b, a, "--fail-above", 10)
        self.assertIn("percentage", self.gputally("diff", "a.tally", "b.tally", "--fail-above", "x", status=2).stderr)
        self.assertIn("absent", self.gputally("diff", "a.tally", "absent", status=1).stderr)

    def test_energy(self):
        a, b = (Story().rest(5000 * MS, power_w=power_w) for power_w in (200, 260))
        self.diff(a, b, "--fail-above", 20, status=1)
        self.assertEqual(
            (round(self.totals["energy_j"]["change_pct"]), self.totals["energy_j"]["verdict"]), (30, "more")
        )
        self.assertIsNone(self.totals["kernel_time_s"]["a"])

    def test_a_limit_never_passes_for_want_of_figures(self):
        self.diff(Story().steps(5), Story().rest(100 * MS, temperature_c=40), "--fail-above", 5, status=1)
        self.assertIn("B has no kernels", self.text)

    def test_clocks(self):
        def clock_notes(a, b):
            return [note["text"] for note in self.diff(a, b)["notes"] if note["kind"] == "clocks"]

        def at(clock_mhz, factor):
            return Story().read(sm_clock_mhz=clock_mhz).steps(20, factor)

        self.assertRegex(clock_notes(at(1980, 1), at(990, 2))[0], "1980 MHz in A and 990 MHz in B")
        self.assertRegex(clock_notes(Story().steps(20), Story().steps(20, 2))[0], "2.00 times.*likely")
        self.assertEqual(clock_notes(at(1980, 1), at(1980, 2)), [])
