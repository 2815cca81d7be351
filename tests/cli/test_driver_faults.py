"""Drivers that are absent, old, broken or hung."""

from machine import IDLE_W, MachineTest, calls, note_kinds
from truth import true_energy_j

WORK = "device 0 sleep 300 launch k 1000 1000 sync sleep 300"


class DriverFaults(MachineTest):
    def assert_energy_is_right(self, report, share):
        self.assert_near(report["energy_j"], true_energy_j(self.folder, 1), share)

    def test_a_driver_that_will_not_start_is_named_with_its_cure(self):
        self.machine("init-error=18")
        done = self.gputally("run", "--", "sh", "-c", "echo ran >&2; exit 4", status=4)
        self.assertRegex(done.stderr.splitlines()[0], "different versions.*reboot")
        self.assertEqual(done.stderr.splitlines()[1], "ran")

    def test_an_old_driver_falls_back_symbol_by_symbol(self):
        self.machine("no-buffer,crowd=300", nvml="old-nvml")
        report = self.record(WORK)
        self.assertEqual(len(report["processes"]), 301)
        self.assertIn("power_average_w", self.text)
        self.assert_energy_is_right(report, 0.1)

    def test_without_a_counter_power_is_integrated(self):
        self.machine("no-counter")
        report = self.record(WORK)
        self.assertEqual(report["gpus"][0]["energy_method"], "integrated")
        self.assertIn("integrated", self.text)
        self.assert_energy_is_right(report, 0.04)

    def test_a_silent_buffer_is_replaced_by_direct_readings(self):
        self.machine("no-counter,silent-buffer")
        self.assert_energy_is_right(self.record(WORK), 0.15)

    def test_unsupported_is_unknown_and_not_zero(self):
        self.machine("no-counter,no-buffer,no-power,no-memory")
        report = self.record("sleep 200")
        gpu = report["gpus"][0]
        self.assertEqual([report["energy_j"], gpu["energy_method"], gpu["peak_memory_bytes"]], [None] * 3)
        self.assertIn("does not support", self.text)

    def test_disagreeing_sources_get_a_warning(self):
        self.machine("counter-scale=0.57")
        self.assertEqual(note_kinds(self.record(WORK)), {"energy-mismatch"})

    def test_a_passing_error_does_not_stick(self):
        self.machine("counter-fails-once")
        report = self.record(WORK)
        self.assertEqual((report["gpus"][0]["energy_method"], report["notes"]), ("counter", []))
        self.assert_energy_is_right(report, 0.1)

    def test_a_job_shorter_than_a_sample(self):
        report = self.record(["true"])
        self.assert_near(report["energy_j"], IDLE_W * report["duration_s"], 0.3)
        self.assertGreater(report["energy_uncertainty_j"], 0)

    def test_junk_changes_no_total(self):
        self.machine("junk,no-counter")
        report = self.record(WORK)
        self.assert_energy_is_right(report, 0.04)
        self.assertLess(report["gpus"][0]["metrics"]["temperature_c"]["max"], 100)
        self.assertEqual(len(report["processes"]), 1)
        self.assertEqual(report["gpus"][0]["name"], 'Fake \033[2J"GPU"\ufffd')
        self.assertNotIn("\033", self.text)

    def test_a_lost_gpu_is_marked_and_the_other_goes_on(self):
        for moment in (0, 0.5):
            self.machine(f"lost={moment}", gpus=2)
            report = self.record(WORK)
            self.assertEqual([(note["kind"], note["gpu"]) for note in report["notes"]], [("gpu-lost", 1)])
            self.assert_energy_is_right(report, 0.1)

    def test_a_hung_driver_holds_up_nothing(self):
        for faults in ("hang-at-start", "hang=0.5"):
            self.machine(faults)
            report = self.record(WORK)
            self.assertEqual(calls(report), {"k": 1000})
            self.assertIn("stale", note_kinds(report))

    def test_an_xid_is_an_event_with_a_time(self):
        self.machine("xid=0.2")
        self.record("sleep 1500")
        self.assertRegex(self.text, r"Xid 79 at \d")
