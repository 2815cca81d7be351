"""The energy of kernels and processes: on real captures, and on a simulated card."""

import json
import os
import random
import sys

from machine import EPOCH, ROOT, SECOND, MachineTest

sys.path.insert(0, str(ROOT / "bench"))
from simulated_card import SENSORS, Card, steady_loop  # noqa: E402


def watts(kernel, key="energy_j"):
    return kernel[key] / kernel["time_s"]


def holds(kernel, truth_w):
    return watts(kernel, "energy_low_j") <= truth_w <= watts(kernel, "energy_high_j")


class EnergyTest(MachineTest):
    def assert_books_balance(self, report):
        (gpu,) = report["gpus"]
        billed_j = sum(row["energy_j"] or 0 for row in report["processes"])
        rest_j = gpu["idle_energy_j"] + gpu["switch_energy_j"] + gpu["unattributed_energy_j"]
        self.assert_near(billed_j + rest_j, report["energy_j"], 1e-6)
        self.assert_near(sum(row["energy_j"] for row in report["kernels"] + report["copies"]), billed_j, 1e-3)


class Captures(EnergyTest):
    def with_truth(self, name):
        folder = self.capture(name)
        report = self.imported(folder)
        self.assert_books_balance(report)
        truth = json.loads((folder / "truth.json").read_text())["kernel_power_w"]
        self.text = self.gputally("report", "job.tally").stdout
        return [(next(row for row in report["kernels"] if part in row["name"]), truth[part]) for part in truth]

    def test_a_varying_mix_is_fitted_within_two_percent(self):
        for name in ("mix-slow", "mix-fast", "torch-phases"):
            for kernel, truth_w in self.with_truth(name):
                with self.subTest(name=name, kernel=kernel["short_name"]):
                    self.assertEqual(kernel["energy_method"], "fitted")
                    self.assertAlmostEqual(watts(kernel), truth_w, delta=0.02 * truth_w)
                    self.assertTrue(holds(kernel, truth_w))
                    self.assert_near(kernel["energy_low_j"], kernel["energy_j"], 0.12)
                    self.assert_near(kernel["energy_high_j"], kernel["energy_j"], 0.12)
            self.assertRegex(self.text, r"\d+ W \+/-\d+%")
            self.assertLessEqual(max(map(len, self.text.splitlines())), 100)

    def test_a_steady_loop_is_fitted_through_the_beat(self):
        for kernel, truth_w in self.with_truth("torch-steady"):
            self.assertEqual(kernel["energy_method"], "fitted")
            self.assert_near(watts(kernel), truth_w, 0.08)
            self.assertTrue(holds(kernel, truth_w), kernel)
        self.assertNotIn("--calibrate", self.text)

    def test_every_operator_of_a_fixed_loop_is_fitted(self):
        pairs = self.with_truth("loop")
        for kernel, truth_w in pairs:
            self.assertEqual((kernel["energy_method"], kernel["pool"]), ("fitted", None))
            self.assertAlmostEqual(watts(kernel), truth_w, delta=max(0.08 * truth_w, 30))
            self.assertTrue(holds(kernel, truth_w), kernel)
        errors_j = sum(abs(kernel["energy_j"] - truth_w * kernel["time_s"]) for kernel, truth_w in pairs)
        self.assertLess(errors_j, 0.03 * sum(kernel["energy_j"] for kernel, _ in pairs))
        self.assertRegex(self.text, r"Fitted +100% of the kernels' energy, through the sensor's beat of 1231 Hz")
        self.assertRegex(self.text, r"Joules .* 32% of the energy in 31% of the time; .* 3% in 15%")
        (beat,) = json.loads(self.gputally("doctor", "job.tally", "--json").stdout)["beats"]
        self.assertAlmostEqual(beat["beat_hz"], 1231.4, delta=0.2)
        self.assertLess(beat["residual_w"], beat["smooth_residual_w"] / 4)

    def test_a_job_that_was_already_running_gets_intervals_that_hold(self):
        """No step from idle shows the sensor's gain, and the first readings are of work that is not in the trace."""
        pairs = self.with_truth("running")
        for kernel, truth_w in pairs:
            self.assertTrue(holds(kernel, truth_w), kernel)
        self.assertGreaterEqual(sum(kernel["energy_method"] == "fitted" for kernel, _ in pairs), 5)
        (beat,) = json.loads(self.gputally("doctor", "job.tally", "--json").stdout)["beats"]
        self.assert_near(beat["gain"], 1 / 16, 0.05)

    def test_one_processor_gives_the_same_figures_as_many(self):
        self.imported(self.capture("gpt"))
        one = {min(os.sched_getaffinity(0))}
        alone = self.gputally("report", "--json", "job.tally", preexec_fn=lambda: os.sched_setaffinity(0, one))
        self.assertEqual(json.loads(alone.stdout), self.report())

    def test_training_at_the_cap_is_fitted_singly_and_in_pools(self):
        report = self.imported(self.capture("gpt"))
        self.assert_books_balance(report)
        rows = report["kernels"] + report["copies"]
        fitted = [row for row in rows if row["energy_method"] == "fitted"]
        self.assertGreater(sum(row["time_s"] for row in fitted), 0.8 * sum(row["time_s"] for row in rows))
        self.assertTrue(report["pools"])
        for pool in report["pools"]:
            members = [row for row in rows if row["pool"] == pool["name"]]
            self.assertEqual({row["energy_method"] for row in members}, {"time-share"})
            self.assert_near(sum(row["energy_j"] for row in members), pool["energy_j"], 1e-6)
        for row in fitted + report["pools"]:
            self.assert_near(row["energy_high_j"], row["energy_j"], 0.2001)
        self.assertGreater(watts(report["kernels"][0]), report["gpus"][0]["power_limit_w"])

    def test_a_kernel_that_runs_alone_at_the_cap_has_the_cards_own_reading(self):
        kernel = next(row for row in self.imported(self.capture("throttled"))["kernels"] if "tensor" in row["name"])
        self.assertEqual(kernel["energy_method"], "fitted")
        self.assertTrue(holds(kernel, 700))
        self.assert_near(kernel["energy_high_j"], kernel["energy_j"], 0.05)

    def test_doctor_says_why_a_recording_shows_no_beat(self):
        self.imported(self.capture("bursts"))
        self.assertIn("only beside traced kernels", self.gputally("doctor", "job.tally").stdout)
        self.assertIn("this machine's cards", self.gputally("doctor", "job.tally", "--load", status=2).stderr)

    def test_no_kernel_of_a_capped_card_gets_an_impossible_power(self):
        report = self.imported(self.capture("transformer"))
        self.assert_books_balance(report)
        for kernel in report["kernels"]:
            self.assertTrue(120 < watts(kernel) <= watts(kernel, "energy_high_j") < 1200, kernel)

    def test_processes_that_take_turns_steadily_are_told_apart_through_the_beat(self):
        alone_w = json.loads((self.capture("mix-slow") / "truth.json").read_text())["kernel_power_w"]
        for kernel in self.imported(self.capture("shared-saturated"))["kernels"]:
            if kernel["short_name"] in alone_w:
                truth_w = alone_w.pop(kernel["short_name"])
                self.assertTrue(holds(kernel, truth_w), kernel)
                self.assert_near(watts(kernel), truth_w, 0.05)
                self.assert_near(kernel["power_high_w"], kernel["power_w"], 0.15)
        self.assertEqual(alone_w, {})

    def test_price_and_carbon(self):
        self.imported(self.capture("mix-slow"))
        self.assertIsNone(self.report()["price"])
        report = self.report("job.tally", "--price", 0.3, "--carbon", 400, "--by", "user")
        for row in (report, report["processes"][0], report["groups"][0]):
            self.assert_near(row["price"], row["energy_j"] / 3.6e6 * 0.3, 1e-6)
            self.assert_near(row["carbon_g"], row["energy_j"] / 3.6e6 * 400, 1e-6)
        self.assertIn("g of CO2", self.gputally("report", "job.tally", "--carbon", 400).stdout)


class Simulated(EnergyTest):
    def simulate(self, seed):
        """A card of its own, and a workload from steady to freely varying."""
        chance = random.Random(seed)
        idle_w = chance.uniform(20, 150)
        powers_w = {f"k{number}": chance.uniform(idle_w, 700) for number in range(chance.randint(2, 8))}
        card = Card(powers_w, idle_w, delay_ms=chance.uniform(0, 10), lag_ms=chance.uniform(5, 40))
        durations_ms = {name: chance.uniform(0.2, 2) for name in powers_w}
        variation, phase_ms = chance.choice([0, 0.1, 1, 1]), chance.choice([30, 100, 500])
        while card.now_ms < 9000:
            repeats = {name: chance.randrange(4) if chance.random() < variation else 1 for name in powers_w}
            phase_end_ms, gap_ms = card.now_ms + phase_ms, 0.05 + variation * chance.uniform(0, 2)
            while card.now_ms < phase_end_ms:
                for name in (name for name, count in repeats.items() for _ in range(count)):
                    card.run(name, durations_ms[name])
                card.now_ms += gap_ms
        return card, self.imported(card.write(self.folder / "card", chance))

    def simulate_periodic(self, seed):
        """One step of 3 to 300 ms, with its idle gap, over and over: the sensor sees only one waveform."""
        chance = random.Random(seed)
        powers_w = {f"k{number}": chance.uniform(150, 700) for number in range(chance.randint(2, 4))}
        card = Card(powers_w, chance.uniform(60, 150), delay_ms=chance.uniform(0, 8), lag_ms=chance.uniform(8, 20))
        scale_ms, jitter = 100 ** chance.random(), chance.choice([0, 0.02, 0.1])
        *durations_ms, gap_ms = (scale_ms * chance.uniform(0.3, 1.2) for _ in range(len(powers_w) + 1))
        while card.now_ms < 7000:
            for name, duration_ms in zip(powers_w, durations_ms):
                card.run(name, duration_ms)
            card.now_ms += gap_ms + scale_ms * chance.uniform(0, jitter)
        return card, self.imported(card.write(self.folder / "card", chance))

    def test_intervals_hold_at_least_nine_times_in_ten(self):
        self.check_intervals(map(self.simulate, range(40)))

    def test_a_loop_that_repeats_exactly_is_not_fitted_to_the_sensors_ripple(self):
        self.check_intervals(map(self.simulate_periodic, range(60)))

    def test_intervals_hold_with_other_beats_with_none_and_locked_to_one(self):
        for sensor in SENSORS:
            held, found = [], 0
            for seed in range(100, 108):
                chance = random.Random(f"{sensor} {seed}")
                card = steady_loop(sensor, chance, 8)
                report = self.imported(card.write(self.folder / "card", chance))
                held += [holds(kernel, card.powers_w[kernel["name"]]) for kernel in report["kernels"]]
                found += abs((report["gpus"][0]["sensor_beat_hz"] or 0) - 1000 / card.look_ms) < 0.5
            self.assertGreaterEqual(sum(held) / len(held), 0.9, sensor)
            self.assertTrue(found >= 3 or sensor != "other beats")

    def check_intervals(self, trials):
        outcomes = {"fitted": [], "time-share": []}
        for card, report in trials:
            self.assert_books_balance(report)
            for kernel in report["kernels"]:
                outcomes[kernel["energy_method"]].append(holds(kernel, card.powers_w[kernel["name"]]))
        for method, held in outcomes.items():
            self.assertGreater(len(held), 30, method)
            self.assertGreaterEqual(sum(held) / len(held), 0.9, method)

    def test_two_steady_loops_are_told_apart_though_their_kernels_are_not(self):
        chance = random.Random(1)
        card = Card({"a": 600, "b": 400, "c": 150, "d": 170}, jitter_ms=0.625)
        while card.now_ms < 15000:
            pid, names = chance.choice([(1, "ab"), (2, "cd")])
            for name in names * chance.randint(5, 60):
                card.run(name, 0.5, pid)
            card.now_ms += chance.uniform(0.2, 10)
        report = self.imported(card.write(self.folder / "card", chance))
        self.assertEqual({kernel["energy_method"] for kernel in report["kernels"]}, {"time-share"})
        for row in report["processes"]:
            self.assert_near(row["energy_j"] / row["gpu_time_s"], {1: 500, 2: 160}[row["pid"]], 0.05)
            self.assertLess(row["energy_high_j"] / row["energy_low_j"], 1.3)
        self.assertNotIn("~", self.gputally("report", "job.tally", "--table", "processes").stdout)

    def test_copies_of_a_job_that_fall_into_step_get_one_bill(self):
        card = Card({"same": 500})
        while card.now_ms < 4000:
            card.run("same", 3.5, 1)
            card.run("same", 3.5, 2)
            card.now_ms += 4
        for row in self.imported(card.write(self.folder / "card", random.Random(1)))["processes"]:
            self.assert_near(row["energy_j"] / row["gpu_time_s"], 500, 0.01)

    def test_text_marks_the_energy_of_processes_that_cannot_be_told_apart(self):
        card = Card({"a": 600, "b": 150})
        while card.now_ms < 3000:
            card.run("a", 0.05, 1)
            card.run("b", 0.05, 2)
        self.imported(card.write(self.folder / "card", random.Random(1)))
        self.assertEqual(self.gputally("report", "job.tally", "--table", "processes").stdout.count(" ~"), 2)

    def test_work_on_a_card_without_a_sensor_does_not_dilute_a_kernels_power(self):
        card = Card({"k": 500})
        while card.now_ms < 3000:
            card.run("k", 5)
        folder = card.write(self.folder / "card", random.Random(1))
        alone_w = self.imported(folder)["kernels"][0]["power_w"]
        rows = (folder / "activities.csv").read_text().splitlines(keepends=True)
        (folder / "activities.csv").write_text("".join(rows + [row.replace(",0,", ",1,") for row in rows[1:]]))
        (kernel,) = self.imported(folder)["kernels"]
        self.assertEqual(kernel["calls"], 2 * len(card.kernels))
        self.assert_near(kernel["power_w"], alone_w, 1e-6)

    def test_utilisation_that_flickers_on_an_idle_card_does_not_raise_the_idle_power(self):
        # The card shows 1% while it idles, and 0% only in the second in which it wakes.
        readings = [(100, 1)] * 500 + [(400, 0)] * 50 + [(400, 100)] * 500
        samples = "".join(
            f"{EPOCH + step * SECOND // 50},0,{metric},{value}\n"
            for step, values in enumerate(readings)
            for metric, value in zip(("power_w", "util_pct"), values)
        )
        (gpu,) = self.imported(self.tables(samples=f"time_ns,gpu,metric,value\n{samples}"))["gpus"]
        self.assert_near(gpu["idle_power_w"], 100, 0.02)

    def test_a_long_recording_is_fitted_from_parts_of_it(self):
        chance = random.Random(2)
        card = Card({"hot": 600, "cool": 200} | {f"rare{number}": 400 for number in range(2000)})
        while card.now_ms < 900_000:
            card.run(chance.choice(["hot", "cool"]), chance.uniform(5, 100))
            card.run(f"rare{chance.randrange(2000)}", 1)
        hot, cool = sorted(self.imported(card.write(self.folder / "card", chance))["kernels"][:2], key=watts)[::-1]
        self.assertEqual((hot["name"], hot["energy_method"]), ("hot", "fitted"))
        self.assert_near(watts(hot), 600, 0.02)
        self.assert_near(watts(cool), 200, 0.03)
