"""A test case that changes a small recording by hand, and reads it within limits of time and memory."""

import resource
import sqlite3
from contextlib import closing

from machine import EPOCH, SANITIZER, SECOND, MachineTest, strict_json

# The filler pushes the emptied table out of the cache and into the file, so only the journal still has the chunks.
HALF_A_COMMIT = "PRAGMA cache_size = 1; BEGIN; DELETE FROM chunks; CREATE TABLE filler AS SELECT zeroblob(900000)"


def limits():
    """A reader that spins or swells is killed, however slow the machine is."""
    resource.setrlimit(resource.RLIMIT_CPU, (100 if SANITIZER else 20,) * 2)
    if not SANITIZER:
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)


def series(count):
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"


class Crafted(MachineTest):
    """Starts from a recording of 100 s at 100 W, with one kernel `k` of process 7."""

    def setUp(self):
        super().setUp()
        self.path = self.folder / "job.tally"
        self.imported(
            self.tables(
                samples=f"time_ns,gpu,metric,value\n{EPOCH},0,power_w,100\n{EPOCH + 100 * SECOND},0,power_w,100\n",
                activities=f"start_ns,end_ns,gpu,pid,kind,name\n{EPOCH},{EPOCH + 1000},0,7,kernel,k\n",
            )
        )

    def change(self, sql="", rows=()):
        with closing(sqlite3.connect(self.path)) as database:
            database.executescript(sql)
            database.executemany(
                "INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", ((i, *r) for i, r in enumerate(rows, 1))
            )
            database.commit()

    def read(self):
        return strict_json(self.gputally("report", "--json", self.path, preexec_fn=limits).stdout)

    def refusal(self):
        return self.gputally("report", self.path, preexec_fn=limits, status=1).stderr

    def survive(self):
        done = self.gputally("report", "--json", self.path, preexec_fn=limits, status=None)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        self.assertNotIn("out of memory", done.stderr)
        self.assertTrue(done.stderr.startswith("gputally: ") if done.returncode else strict_json(done.stdout))
