"""On a real, idle GPU: turns and `attach` against a whole `run`, and `ps --trace` against the truth."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any

from harness import GPUTALLY, ROOT, dormant, output_of, report_of, under_run

LEADING = 10
SHARERS = ["bursts 1 0.007", "bursts 4 0.007", "bursts 8 0.004"]


class Job:
    """It imports PyTorch at once, which needs no GPU, and takes each later stage when it is told to."""

    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def warm(self) -> None:
        assert self.process.stdout
        self.go()
        self.work_s = float(self.process.stdout.readline())

    def go(self) -> None:
        print(file=self.process.stdin, flush=True)

    def stop(self) -> list[float]:
        ends: list[float] = json.loads(self.process.communicate()[0])
        self.ends = ends
        return ends

    def run(self, seconds: float) -> None:
        self.warm()
        self.go()
        time.sleep(seconds)
        self.stop()


def job_command(loop: str) -> list[str]:
    return [sys.executable, str(ROOT / "bench" / "counted_job.py"), loop]


def rows_of(report: Any) -> dict[str, Any]:
    return {row["name"]: row for row in report["kernels"]}


def print_turns(whole: Any, whole_steps: int, in_turns: Any, steps: int) -> None:
    """The truth is what the whole trace has for a step, times the steps that the job counted."""
    print(f"turns: {steps} steps in {in_turns['duration_s']:.0f} s")
    for row in whole["kernels"][:LEADING]:
        truth_s, found = row["time_s"] / whole_steps * steps, rows_of(in_turns)[row["name"]]
        time_pct, low_pct, high_pct = (100 * (found[f"time{end}_s"] / truth_s - 1) for end in ("", "_low", "_high"))
        holds = "holds" if low_pct <= 0 <= high_pct else "MISSES"
        print(f"  {truth_s:8.3f} s {time_pct:+6.1f}% ({low_pct:+.1f} to {high_pct:+.1f}) {holds}  {row['name'][:50]}")


def print_attach(whole: Any, attached: Any) -> None:
    for name, report in (("run", whole), ("attach", attached)):
        first = report["findings"][0] if report["findings"] else {}
        step_ms = 1000 * report["steps"][0]["median_s"]
        print(f"{name}: a step of {step_ms:.2f} ms; {first.get('kind')}, line {first.get('line')}")
    for row in whole["kernels"][:LEADING]:
        found = rows_of(attached)[row["name"]]
        call_pct, share_pct = (100 * (found[key] / row[key] - 1) for key in ("avg_s", "share_pct"))
        print(f"  a call {call_pct:+.1f}%, its share {share_pct:+.1f}%  {row['name'][:50]}")


def print_shares(report: Any, jobs: dict[int, dict[str, Any]]) -> None:
    start = datetime.fromisoformat(report["started"].replace("Z", "+00:00")).timestamp()
    for row in report["processes"]:
        if job := jobs.get(row["pid"]):
            steps = sum(start <= end < start + report["duration_s"] for end in job["ends"])
            truth_pct = 100 * steps * job["work_s"] / report["duration_s"]
            low, high = row["share_low_pct"], row["share_high_pct"]
            print(f"share: {row['share_pct']:.2f}% ({low:.2f} to {high:.2f}), {row['method']}; truth {truth_pct:.2f}%")


def record(folder: Path, options: argparse.Namespace) -> None:
    command = job_command(options.loop)
    in_turns = Job(under_run(folder / "turns.tally", command, "-q", "--trace-share", str(options.share)))
    whole, attached = Job(under_run(folder / "whole.tally", command, "-q")), Job(dormant(command))
    sharers = [Job(dormant(job_command(loop))) for loop in SHARERS]
    in_turns.run(options.turn_seconds)
    whole.run(options.seconds)
    attached.warm()
    attached.go()
    pid = str(attached.process.pid)
    output_of(
        [
            GPUTALLY,
            "attach",
            pid,
            "-d",
            str(options.seconds),
            "-q",
            "--force",
            "-o",
            str(folder / "attach.tally"),
        ]
    )
    attached.stop()
    for job in sharers:
        job.warm()
    for job in sharers:
        job.go()
    time.sleep(2)  # `started` is cut to a whole second, so the truth's window may begin that much earlier
    (folder / "ps.json").write_text(output_of([GPUTALLY, "ps", "--trace", "--window", "3", "--json"]))
    told = {job.process.pid: {"ends": job.stop(), "work_s": job.work_s} for job in sharers}
    (folder / "jobs.json").write_text(json.dumps([whole.ends, in_turns.ends, told]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loop", default="training", help="or one of bench/overhead_worker.py")
    parser.add_argument("--share", type=float, default=2, help="percent of the time in turns")
    parser.add_argument("--turn-seconds", type=float, default=60)
    parser.add_argument("--seconds", type=float, default=10, help="of the whole trace, and of attach")
    parser.add_argument("--keep", type=Path, help="a folder for the recordings; those that it has are only analysed")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        if not (folder / "jobs.json").exists():
            record(folder, options)
        whole_ends, turn_ends, told = json.loads((folder / "jobs.json").read_text())
        whole = report_of(folder / "whole.tally")
        print_shares(json.loads((folder / "ps.json").read_text()), {int(pid): job for pid, job in told.items()})
        print_attach(whole, report_of(folder / "attach.tally"))
        print_turns(whole, len(whole_ends), report_of(folder / "turns.tally"), len(turn_ends))


if __name__ == "__main__":
    main()
