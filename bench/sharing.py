"""On a real, idle GPU: 1, 2 and 4 copies of one job, traced and not, beside the driver's figures."""

import argparse
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import ROOT, build_cuda, own_row, report_of, run_together, under_run


def driver_seconds(recording: Path, pid: int) -> float:
    """The driver's samples of a process as they come, each standing for 200 ms."""
    sql = """SELECT total(sum) FROM totals JOIN metrics ON metrics.id = totals.name
             JOIN processes ON processes.id = totals.process
             WHERE kind = 101 AND metrics.name = 'process_util_pct' AND pid = ?"""
    with closing(sqlite3.connect(recording)) as database:
        return float(database.execute(sql, (pid,)).fetchone()[0]) / 100 * 0.2


def compare(name: str, program: list[str], arguments: list[str], lead_s: int, folder: Path) -> None:
    alone_s = 0.0
    for traced, copies in [(traced, copies) for traced in (True, False) for copies in (1, 2, 4)]:
        command = [*program, str(int(time.time()) + lead_s), *arguments]
        paths = [folder / f"{name}-{'traced' if traced else 'untraced'}-{copies}-{n}.tally" for n in range(copies)]
        run_together([under_run(path, command, "--quiet", *([] if traced else ["--no-trace"])) for path in paths])
        reports = [report_of(path) for path in paths]
        alone_s = alone_s or own_row(reports[0])["gpu_time_s"]
        most_pct = max(sum(process["share_pct"] or 0 for process in report["processes"]) for report in reports)
        print(f"{name}, {copies} {'traced' if traced else 'untraced'}; shares add up to at most {most_pct:.1f}%")
        for path, report in zip(paths, reports):
            row = own_row(report)
            low_s, high_s = (row[key] * report["duration_s"] / 100 for key in ("share_low_pct", "share_high_pct"))
            time_s = row["gpu_time_s"] or 0
            right = abs(time_s / alone_s - 1) <= 0.05 if traced else low_s <= alone_s <= high_s
            print(
                f"  {time_s:.3f} s ({100 * (time_s / alone_s - 1):+.1f}%), {low_s:.2f} to {high_s:.2f}; "
                f"{'within 5%' if traced else 'the interval holds'}: {'yes' if right else 'NO'}; "
                f"driver {driver_seconds(path, row['pid']):.2f} s",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        compare("cuda", [build_cuda("shared_job", Path(scratch))], ["1000", "4000"], 2, folder)
        compare("pytorch", [sys.executable, str(ROOT / "bench" / "shared_job.py")], ["300"], 8, folder)


if __name__ == "__main__":
    main()
