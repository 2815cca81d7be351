"""Well-formed recordings whose rows are the worst case for the analysis."""

import chunks
from crafted import Crafted, series
from machine import EPOCH, SANITIZER, SECOND

API, RANGE, SWITCH_IN = 3, 4, 6


class WorstCases(Crafted):
    def flood(self, step_ns, length_ns, **values):
        # More than the limit on memory could hold. Under a sanitizer there is no such limit, and less is enough.
        count = 50 if SANITIZER else 600
        starts = (EPOCH + i * chunks.ROWS * step_ns for i in range(count))
        self.change(rows=[chunks.events(start, chunks.ROWS, step_ns, length_ns, name=1, **values) for start in starts])
        self.survive()

    def test_kernels_at_one_moment(self):
        self.flood(0, 5)

    def test_kernels_that_never_end(self):
        self.flood(10000, 100 * SECOND)

    def test_ranges_that_never_end(self):
        self.flood(10000, 100 * SECOND, kind=RANGE, thread=1)

    def test_a_long_timeline_loses_no_kernel_between_threads(self):
        starts = (EPOCH + i * chunks.ROWS * 1000 for i in range(30))
        self.change("DELETE FROM chunks", [chunks.events(start, chunks.ROWS, 1000, 700, name=1) for start in starts])
        (kernel,) = self.read()["kernels"]
        self.assertEqual((kernel["calls"], round(kernel["time_s"] * 1e9)), (30 * chunks.ROWS, 30 * chunks.ROWS * 700))

    def test_calls_without_their_kernels(self):
        self.flood(10000, 5, kind=API, thread=1, correlation=range(chunks.ROWS))

    def test_switches_without_work(self):
        self.flood(10000, 0, kind=[SWITCH_IN, SWITCH_IN + 1] * (chunks.ROWS // 2))

    def crowd(self, count, traced):
        self.change(f"{series(count)} INSERT INTO processes (id, pid, traced) SELECT i, 100 + i, {traced} FROM n")

    def test_a_crowd_of_sampled_processes(self):
        self.crowd(20000, 0)
        self.change(
            f"""{series(20000)} INSERT INTO holds (id, process, gpu, start_ns, end_ns, compute)
            SELECT i, i, 0, {EPOCH} + i * 1000000, {EPOCH + 50 * SECOND} + i * 1000000, 1 FROM n"""
        )
        self.survive()

    def test_a_crowd_of_traced_processes(self):
        self.crowd(20000, 1)
        processes = [range(first, first + 5000) for first in range(0, 20000, 5000)]
        self.change(rows=[chunks.events(EPOCH + SECOND, 5000, 100, 50 * SECOND, name=1, process=p) for p in processes])
        self.survive()

    def test_many_holds_and_relays(self):
        self.change(
            f"""UPDATE processes SET traced = 0;
            {series(200000)} INSERT INTO holds (id, process, gpu, start_ns, end_ns, compute)
            SELECT i, 0, 0, {EPOCH} + i * 1000, {EPOCH} + i * 1000 + 900, 1 FROM n;
            INSERT INTO relays (id, process, gpu, start_ns, end_ns) SELECT id, 0, 0, start_ns, start_ns+9 FROM holds"""
        )
        self.survive()

    def test_every_gpu_with_every_metric(self):
        self.change(
            f"""{series(1023)} INSERT INTO gpus (id, gpu_index) SELECT i, i FROM n;
            {series(60000)} INSERT OR IGNORE INTO metrics SELECT i, 'm' || i FROM n""",
            [chunks.samples(EPOCH, 1, metric, [1] * 1024, gpus=range(1024)) for metric in (1000, 4000, 60000)],
        )
        self.survive()

    def test_the_longest_duration(self):
        self.change(f"UPDATE run SET start_ns = 0, end_ns = {2**62 - 1}", [chunks.events(1, 2, 1, 2**62 - 9, name=1)])
        self.survive()

    def test_two_processes_that_contend_for_a_century(self):
        self.crowd(1, 1)
        self.change(f"UPDATE run SET end_ns = {2**62 - 1}", [chunks.events(EPOCH, 2, 1, 2**61, name=1, process=[0, 1])])
        self.survive()
