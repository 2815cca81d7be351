"""`report *.tally` over ranks and machines: totals, a row for each rank, and the stragglers."""

import os
import resource
import shutil
import sqlite3
import statistics
import unittest
from contextlib import closing

from machine import GPUTALLY, PROGRAM, MachineTest, calls, note_kinds, program, strict_json
from test_merge import ACTIVITIES, at, readings

NCCL = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def event(start, seconds, name, kind="kernel", pid=7, gpu=0):
    return f"{at(start)},{at(start + seconds)},{gpu if kind == 'kernel' else ''},{pid},{kind},{name}\n"


def steps(compute, wait, **where):
    """Ten steps of a second, whose collectives all end together."""
    return "".join(
        event(step + 0.9 - wait - compute, compute, "work", **where) + event(step + 0.9 - wait, wait, NCCL, **where)
        for step in range(10)
    )


def stragglers(report):
    return [finding["subject"] for finding in report["findings"] if finding["kind"] == "straggler"]


class Fleet(MachineTest):
    def change(self, name, sql):
        with closing(sqlite3.connect(self.folder / name)) as database:
            database.executescript(sql)

    def rank(self, rank, activities, host=None, span=(0, 10), job="j", exit_code=0, gpus=1, uuid=None):
        host, name = host or f"node{rank}", f"{job}-{rank}.tally"
        folder = self.tables(
            samples="time_ns,gpu,metric,value\n" + "".join(readings("power_w", *span, 100, g) for g in range(gpus)),
            activities=ACTIVITIES + activities,
            gpus="gpu,name,uuid\n" + "".join(f"{g},Card,GPU-{uuid or host}-{g}\n" for g in range(gpus)),
        )
        self.gputally("import", folder, "--force", "-o", name)
        self.change(
            name,
            f"UPDATE run SET source = 'run', host = '{host}', job = '{job}', rank = {rank}, exit_code = {exit_code};"
            f"UPDATE processes SET origin = 1, user = 'user{rank % 2}'",
        )
        return name

    def job(self, *ranks):
        return [self.rank(number, steps(*rank)) for number, rank in enumerate(ranks)]

    def table(self, name, *arguments):
        return strict_json(self.gputally("report", "--json", "--table", name, *arguments).stdout)


class Folding(Fleet):
    def test_the_whole_is_the_sum_of_its_machines(self):
        files = self.job((0.5, 0.2), (0.4, 0.3), (0.3, 0.4))
        whole, parts = self.report(*files), [self.report(file) for file in files]
        self.assertEqual(whole, self.report(*reversed(files), files[0]))
        self.assertEqual((whole["energy_j"], whole["duration_s"], whole["job"], whole["rank"]), (3000, 10, "j", None))
        for table in ("gpus", "processes"):
            self.assertEqual(whole[table], [row for part in parts for row in part[table]])
        self.assertEqual([row["host"] for row in whole["gpus"]], ["node0", "node1", "node2"])
        for table, key in (("kernels", "time_s"), ("kernels", "energy_j"), ("collectives", "gpu_time_s")):
            expected = sum(row[key] for part in parts for row in part[table])
            self.assertAlmostEqual(sum(row[key] for row in whole[table]), expected, places=6)
        self.assertEqual(set(whole) - set(parts[0]), {"ranks"})
        self.assertEqual((parts[1]["host"], parts[1]["rank"], parts[1]["job"]), ("node1", 1, "j"))

    def test_percentiles_are_those_of_all_calls(self):
        for counts, error in (((5, 8, 30), 1e-9), ((700, 700, 40), 0.004), ((3, 1500, 2500), 0.004)):
            lengths = [[(20 + i * 37 % 900) * (1 + r) * 1e-6 for i in range(count)] for r, count in enumerate(counts)]
            files = [
                self.rank(r, "".join(event(i * 0.003, length, "k") for i, length in enumerate(own)))
                for r, own in enumerate(lengths)
            ]
            everything = sorted(length for own in lengths for length in own)
            report = self.report(*files, "--kernel", "k")
            (kernel,) = report["kernels"]
            cuts = statistics.quantiles(everything, n=100, method="inclusive")
            for key, percent in (("median_s", 50), ("p90_s", 90), ("p99_s", 99)):
                self.assert_near(kernel[key], cuts[percent - 1], error)
            self.assert_near(kernel["avg_s"], statistics.mean(everything), 1e-6)
            self.assert_near(kernel["max_s"], everything[-1], 1e-6)
            self.assertIsNone(kernel["first_s"])
            for view in ("histogram", "over_time"):
                self.assertEqual(sum(row["calls"] for row in report[view]), sum(counts))
            self.assertAlmostEqual(report["over_time"][-1]["end_s"], max(counts) * 0.003, delta=0.13)

    def test_a_machine_with_only_totals_leaves_percentiles_unknown(self):
        self.record("device 0 launch k 10 500 sync")
        shutil.copy(self.folder / "job.tally", self.folder / "long.tally")
        self.change(
            "long.tally", "UPDATE run SET detail_end_ns = start_ns, host = 'far'; UPDATE gpus SET uuid = 'GPU-far'"
        )
        (kernel,) = self.report("job.tally", "long.tally")["kernels"]
        self.assertEqual((kernel["calls"], kernel["avg_s"], kernel["median_s"]), (20, 0.0005, None))

    def test_ranges_join_by_their_paths(self):
        def tree(*inner):
            rows = [event(1, 5, "step", "range"), event(7, 1, "save", "range"), event(9, 0.1, "k")]
            return "".join(rows + [event(2 + i, 0.5, name, "range") for i, name in enumerate(inner)])

        ranges = self.report(self.rank(0, tree("load")), self.rank(1, tree("load", "save")))["ranges"]
        self.assertEqual(
            [(row["path"], row["calls"], row["time_s"]) for row in ranges],
            [("step", 2, 10), ("step/load", 2, 1), ("step/save", 1, 0.5), ("save", 2, 2)],
        )

    def test_options_and_filters_hold_for_the_whole(self):
        files = [
            self.rank(0, event(1, 1, "gemm") + event(6, 1, "gemm_wide", gpu=1), gpus=2),
            self.rank(1, event(11, 4, "gemm_wide", pid=8), span=(10, 20)),
        ]
        whole = self.report(*files, "--by", "user", "--per", "token=100", "--price", "3600")
        self.assertEqual((whole["duration_s"], whole["mean_power_w"], whole["price"]), (20, 150, 3))
        self.assertEqual(whole["per"][0]["energy_j"], 30)
        self.assertEqual([(row["name"], row["gpu_time_s"]) for row in whole["groups"]], [("user1", 4), ("user0", 2)])
        self.assertEqual([row["share_pct"] for row in whole["processes"]], [5, 5, 20])
        self.assertIn("unrecorded", note_kinds(whole))
        for options, expected, energy_j in (
            (["--kernel", "gemm"], {"gemm": 1}, 3000),
            (["--pid", "8"], {"gemm_wide": 1}, 3000),
            (["--gpu", "1"], {"gemm_wide": 1}, 1000),
            (["--gpu", "GPU-node1-0"], {"gemm_wide": 1}, 1000),
            (["--from", "5", "--to", "16"], {"gemm_wide": 2}, 1100),
            (["--to", "5"], {"gemm": 1}, 500),
        ):
            report = self.report(*files, *options)
            self.assertEqual((calls(report), round(report["energy_j"])), (expected, energy_j), options)
        self.assertEqual([row["rank"] for row in self.table("ranks", *files, "--sort", "gpu_time_s")], [1, 0])
        self.assertEqual([row["rank"] for row in self.table("ranks", *files, "--pid", "8")], [1])
        self.assertEqual(len(self.table("gpu_trace", *files)), 3)
        for option in (["--gpu", "5"], ["--pid", "9"], ["--kernel", "absent"]):
            self.gputally("report", *files, *option, status=2)

    def test_containers_that_share_a_gpu_count_it_once(self):
        files = [self.rank(r, event(1 + r, 1, "k"), host=f"pod{r}", uuid="same") for r in range(2)]
        report = self.report(*files, self.rank(2, event(1, 3, "k")))
        self.assertEqual((report["energy_j"], len(report["gpus"])), (2000, 2))
        self.assertEqual(
            [(r["host"], r["gpu_time_s"]) for r in report["ranks"]], [("pod0", 1), ("pod1", 1), ("node2", 3)]
        )

    def crowd(self, count, sql):
        model = self.rank(0, steps(0.02, 0.01))
        for number in range(count):
            shutil.copy(self.folder / model, self.folder / f"{number}.tally")
            self.change(f"{number}.tally", f"PRAGMA synchronous = OFF; UPDATE run SET rank = {number};" + sql(number))
        return [f"{number}.tally" for number in range(count)]

    def few_files(self, *arguments):
        return self.gputally(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))).stdout

    def test_more_machines_than_open_files_fit_one_screen(self):
        files = self.crowd(
            150, lambda n: f"UPDATE run SET host = 'n{n}', exit_code = {n == 77}; UPDATE gpus SET uuid = 'GPU-{n}'"
        )
        report = strict_json(self.few_files("report", "--json", *files))
        self.assertEqual((report["energy_j"], calls(report)["work"], report["exit_code"]), (150_000, 1500, 1))
        self.assertEqual([row["rank"] for row in report["ranks"]], list(range(150)))
        text = self.few_files("report", *files)
        self.assertLessEqual(len(text.splitlines()), 30)
        self.assertRegex(text, r"150 ranks on 150 machines, 1 failed(.|\n)*Host\n +77 .* n77\n")

    def test_more_recordings_of_one_machine_than_open_files(self):
        files = self.crowd(100, lambda n: f"UPDATE processes SET pid = {100 + n}")
        self.env["TMPDIR"] = str(self.folder / "scratch")
        os.mkdir(self.env["TMPDIR"])
        report = strict_json(self.few_files("report", "--json", *files))
        self.assertEqual((report["energy_j"], len(report["gpus"]), calls(report)["work"]), (1000, 1, 1000))
        self.assertEqual([(row["rank"], row["pid"]) for row in report["ranks"]], [(n, 100 + n) for n in range(100)])
        self.assertEqual(os.listdir(self.env["TMPDIR"]), [])

    def test_merging_in_rounds_keeps_the_gaps(self):
        files = [self.rank(n, event(n * 5, 1, "k", pid=100 + n), "node", (n * 5, n * 5 + 2)) for n in range(35)]
        report = self.report(*files)
        self.assertAlmostEqual(report["energy_j"], 35 * 200, places=3)
        self.assertEqual({row["gpu_time_s"] for row in report["ranks"]}, {1})
        self.assertIn("unrecorded", note_kinds(report))


class Stragglers(Fleet):
    def test_the_rank_that_computes_longest_and_waits_least(self):
        report = self.report(*self.job((0.5, 0.3), (0.5, 0.3), (0.75, 0.05), (0.51, 0.29)))
        self.assertEqual(stragglers(report), ["rank 2"])
        self.assertRegex(report["findings"][0]["text"], r"node2.* 7.50 s against the usual 5.00 s.* 500 ms in coll")
        self.assertEqual(
            [(row["compute_time_s"], row["collective_time_s"], row["straggler"]) for row in report["ranks"]],
            [(5, 3, False), (5, 3, False), (7.5, 0.5, True), (5.1, 2.9, False)],
        )

    def test_a_uniform_job_has_none(self):
        self.assertEqual(stragglers(self.report(*self.job((0.5, 0.3), (0.51, 0.29), (0.49, 0.31)))), [])

    def test_a_rank_that_its_host_holds_up(self):
        report = self.report(*self.job((0.5, 0.3), (0.5, 0.02)))
        self.assertEqual(stragglers(report), ["rank 1"])
        self.assertIn("GPU work does not explain", report["findings"][0]["text"])

    def test_without_collectives_by_work_or_by_end(self):
        files = [self.rank(r, event(1, 6 if r == 1 else 3, "k"), span=(0, 15 if r == 3 else 10)) for r in range(5)]
        self.assertEqual(sorted(stragglers(self.report(*files))), ["rank 1", "rank 3"])

    def test_ranks_that_failed_early_do_not_make_the_rest_late(self):
        files = [self.rank(0, event(0, 1, "k"), span=(0, 2), exit_code=1), self.rank(1, event(0, 1, "k"))]
        self.assertEqual(stragglers(self.report(*files)), [])

    def test_jobs_are_not_compared_with_each_other(self):
        files = [self.rank(0, steps(0.5, 0.3), job="a"), self.rank(1, steps(0.75, 0.05), job="b")]
        self.assertEqual(stragglers(self.report(*files)), [])

    def test_a_launcher_under_one_run_gives_a_row_for_each_process(self):
        def node(number, *ranks):
            work = "".join(steps(*rank, pid=10 * number + g + 10, gpu=g) for g, rank in enumerate(ranks))
            return self.rank(number, work, gpus=2)

        files = [node(0, (0.5, 0.3), (0.5, 0.3)), node(1, (0.5, 0.3), (0.75, 0.05))]
        report = self.report(*files)
        self.assertEqual(
            ([row["pid"] for row in report["ranks"]], stragglers(report)), ([10, 11, 20, 21], ["process 21"])
        )
        self.assertEqual([row["straggler"] for row in self.table("ranks", files[1])], [False, True])


class Launchers(Fleet):
    def test_the_innermost_launcher_names_the_rank(self):
        self.env = {name: value for name, value in self.env.items() if "RANK" not in name}
        for variables, expected in (
            ({"TORCHELASTIC_RUN_ID": "none", "RANK": "1"}, (None, 1)),
            ({"SLURM_JOB_ID": "77", "SLURM_PROCID": "3"}, ("77", 3)),
            ({"SLURM_JOB_ID": "77", "SLURM_PROCID": "3", "RANK": "25"}, ("77", 25)),
        ):
            settings = [f"{name}={value}" for name, value in variables.items()]
            self.execute(["env", *settings, GPUTALLY, "run", "--force", "-o", "job.tally", *program("device 0")])
            report = self.report()
            self.assertEqual((report["job"], report["rank"]), expected)

    @unittest.skipUnless(shutil.which("mpirun"), "needs Open MPI")
    def test_mpirun(self):
        """Four ranks on two GPUs. They start no MPI traffic, and mpirun keeps to the loopback."""
        self.machine(gpus=2)
        self.env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", TMPDIR=str(self.folder))
        self.env.update(OMPI_MCA_btl="self,vader", OMPI_MCA_oob_tcp_if_include="lo", OMPI_MCA_plm_rsh_agent="false")
        self.env.update(PRTE_MCA_prte_if_include="lo", HWLOC_COMPONENTS="-gl,-opencl,-nvml,-cuda")
        script = (
            "r=$OMPI_COMM_WORLD_RANK; touch ready$r; until [ $(ls ready? | wc -l) = 4 ]; do sleep 0.05; done;"
            f"exec {PROGRAM} device $((r % 2)) launch work 20 $((r == 2 ? 30000 : 10000))"
            f" launch {NCCL} 20 $((r == 2 ? 1000 : 21000)) sync"
        )
        launcher = ["mpirun", "--host", "localhost:4", "--oversubscribe", "--bind-to", "none", "-n", "4"]
        self.execute([*launcher, GPUTALLY, "run", "-o", "job-%h-%p.tally", "--", "sh", "-c", script])
        files = sorted(self.folder.glob("job-*.tally"))
        report, parts = self.report(*files), [self.report(file) for file in files]
        self.assertEqual((calls(report), len(report["gpus"])), ({"work": 80, NCCL: 80}, 2))
        self.assertEqual(
            [(row["rank"], row["gpu"], row["exit_code"], row["host"]) for row in report["ranks"]],
            [(rank, rank % 2, 0, os.uname().nodename) for rank in range(4)],
        )
        self.assertEqual({row["job"] for row in report["ranks"]}, {report["job"]} - {None})
        for row in report["ranks"]:
            self.assert_near(row["gpu_time_s"], 0.62, 0.05)
        self.assertIn("computed for", next(row for row in report["findings"] if row["subject"] == "rank 2")["text"])
        for index, gpu in enumerate(report["gpus"]):
            seen_j = [part["gpus"][index]["energy_j"] for part in parts]
            self.assertTrue(0.9 * max(seen_j) < gpu["energy_j"] < gpu["mean_power_w"] * report["duration_s"] * 1.01)
            self.assertLess(gpu["energy_j"], sum(seen_j))
        self.assertAlmostEqual(report["energy_j"], sum(gpu["energy_j"] for gpu in report["gpus"]), places=6)
