"""Plain tables in, reports out."""

import csv
import io
import random
import statistics

from machine import EPOCH, SECOND, MachineTest, calls, note_kinds

ACTIVITIES = "start_ns,end_ns,gpu,pid,kind,name\n"


def samples(*rows):
    lines = [f"{EPOCH + round(time_s * SECOND)},0,{metric},{value}\n" for time_s, metric, value in rows]
    return "time_ns,gpu,metric,value\n" + "".join(lines)


class Import(MachineTest):
    def test_a_capture_agrees_with_its_own_tables(self):
        folder = self.capture("mix-slow")
        report = self.imported(folder)
        with open(folder / "activities.csv") as file:
            rows = [row for row in csv.DictReader(file) if "dram_copy" in row["name"]]
        durations = [(int(row["end_ns"]) - int(row["start_ns"])) / SECOND for row in rows]
        kernel = next(kernel for kernel in report["kernels"] if kernel["short_name"] == "dram_copy")
        self.assertEqual((kernel["calls"], kernel["max_s"]), (len(durations), max(durations)))
        self.assertAlmostEqual(kernel["time_s"], sum(durations))
        self.assert_near(kernel["median_s"], statistics.median(durations), 0.004)
        with open(folder / "samples.csv") as file:
            counter = [float(row["value"]) for row in csv.DictReader(file) if row["metric"] == "energy_j"]
        self.assert_near(report["energy_j"], counter[-1] - counter[0], 0.005)
        self.assertAlmostEqual(report["gpus"][0]["idle_power_w"], 130, delta=6)

    def test_the_text_fits_one_screen(self):
        self.imported(self.capture("transformer"))
        lines = self.gputally("report", "job.tally").stdout.splitlines()
        self.assertLessEqual(max(map(len, lines)), 100)
        self.assertLessEqual(len(lines), 24)
        self.assertIn("at::native::", self.gputally("report", "job.tally", "--full-names").stdout)
        self.env["LANG"] = "C"
        self.assertTrue(self.gputally("report", "job.tally").stdout.isascii())

    def test_order_of_rows_and_columns_does_not_matter(self):
        folder = self.capture("shared-saturated")
        expected = self.imported(folder)
        for path in folder.glob("*.csv"):
            header, *rows = csv.reader(io.StringIO(path.read_text()))
            random.Random(2).shuffle(rows)
            with open(path, "w", newline="", encoding="utf-8-sig") as file:
                csv.writer(file, delimiter=";").writerows(["extra", *row[::-1]] for row in [header, *rows])
        shuffled = self.imported(folder)
        self.assertEqual((shuffled["kernels"], shuffled["gpus"]), (expected["kernels"], expected["gpus"]))

    def test_tables_as_people_save_them(self):
        clean = samples((0, "power_w", 100.125), (0, "sm_clock_mhz", 1980), (2, "power_w", 7.5))
        header, *rows = clean.splitlines(keepends=True)
        german = clean.replace(",", ";").replace(".", ",").replace(";1980", ";1.980")
        forms = {
            "decimal commas": german,
            "UTF-16": german.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
            "words and units": "Time NS,GPU,Metric,Value\n-,-,,-\n" + "".join(rows).upper().replace("7.5", "7500 mW"),
            "a title and totals": f'Bench "3; night\n\n{clean}\n{header}Total,,,2087.625\n',
            "cut in a cell": clean + f"{EPOCH + 9 * SECOND},0,pow",
            "whole numbers with a point": clean.replace(",0,", ".0,0.0,"),
        }
        expected = self.imported(self.tables(samples=clean))["gpus"]
        for name, content in forms.items():
            with self.subTest(name):
                self.assertEqual(self.imported(self.tables(samples=content))["gpus"], expected)
        alone = (self.folder / "tables" / "samples.csv").rename(self.folder / "tables" / "Samples.CSV")
        self.assertEqual([self.report(path)["gpus"] for path in (alone, alone.parent)], [expected] * 2)

    def test_a_value_holds_until_the_next(self):
        rows = [(0, "power_w", 100), (9, "power_w", 300), (10, "power_w", 300), (0, "wall_meter_w", 7.5)]
        report = self.imported(self.tables(samples=samples(*rows)))
        gpu = report["gpus"][0]
        self.assertEqual((report["duration_s"], report["energy_j"], gpu["energy_method"]), (10, 1200, "integrated"))
        self.assertEqual(gpu["metrics"]["power_w"], {"count": 3, "min": 100, "mean": 120, "max": 300})
        self.assertEqual(gpu["metrics"]["wall_meter_w"]["mean"], 7.5)
        self.assertIsNone(gpu["busy_time_s"])

    def test_a_counter_that_resets_or_spikes_is_bridged(self):
        for readings in ([5000, 5100, 0, 100, 200], [5000, 5100, 0, 5300, 5400], [5000, 5100, 9e9, 5300, 5400]):
            rows = [(time_s, "energy_j", value) for time_s, value in enumerate(readings)]
            report = self.imported(self.tables(samples=samples((0, "power_w", 100), *rows)))
            self.assertEqual((report["energy_j"], note_kinds(report)), (400, {"energy-bridged"}))

    def test_overlaps_count_once_and_bad_records_not_at_all(self):
        rows = f"{EPOCH},{EPOCH + 2 * SECOND},0,1,kernel,a\n{EPOCH + SECOND},{EPOCH + 3 * SECOND},0,1,kernel,a\n"
        report = self.imported(self.tables(activities=ACTIVITIES + rows + "0,0,0,1,kernel,a\n"))
        self.assertEqual((calls(report), report["gpus"][0]["busy_time_s"], report["duration_s"]), ({"a": 2}, 3, 3))
        self.assertEqual((note_kinds(report), report["energy_j"]), ({"bad-records"}, None))

    def test_names_stay_text(self):
        name = '=cmd|"a,b"\n\033[31m'
        quoted = name.replace('"', '""')
        report = self.imported(self.tables(activities=f'{ACTIVITIES}1,2,0,1,kernel,"{quoted}"\n'))
        self.assertEqual(calls(report), {name: 1})
        (row,) = csv.DictReader(io.StringIO(self.gputally("report", "--csv", "job.tally").stdout))
        self.assertEqual((row["name"], row["calls"]), ('\'=cmd|"a,b"\n?[31m', "1"))
        self.assertNotIn("\033", self.gputally("report", "job.tally").stdout)

    def test_bad_input_names_its_cause_and_loses_nothing(self):
        (self.folder / "old.tally").write_text("precious")
        cases = {
            "start_ns,end_ns\n1,2\n": "no column 'gpu'",
            f"{ACTIVITIES}1,2,0,1,kernel,a\n1,x,0,1,kernel,a\n": "line 3: end_ns is 'x'",
            f"{ACTIVITIES}1,2,0,1,shader,a\n": "kind is 'shader'",
            f"{ACTIVITIES}1,2,0,1,kernel,f(a, b)\n": "in quotes",
            f'{ACTIVITIES}1,2,0,1,kernel,"a\n1,2\n': "never closed",
            f"{ACTIVITIES}1.79818E+18,1.79818E+18,0,1,kernel,a\n": "spreadsheet has rounded",
            ACTIVITIES: "no readings",
        }
        for text, cause in cases.items():
            done = self.gputally("import", self.tables(activities=text), "--force", "-o", "old.tally", status=1)
            self.assertIn(cause, done.stderr)
        good = self.tables(activities=f"{ACTIVITIES}1,2,0,1,kernel,a\n")
        self.assertIn("--force", self.gputally("import", good, "-o", "old.tally", status=1).stderr)
        self.assertEqual([path.read_text() for path in self.folder.glob("old*")], ["precious"])

    def test_bad_usage_exits_with_2(self):
        for arguments in (
            ["import"],
            ["report"],
            ["bogus"],
            ["report", "--top", "x", "f"],
            ["report", "--table=x", "f"],
        ):
            self.assertIn("gputally: ", self.gputally(*arguments, status=2).stderr)
