"""On a real, idle GPU: how well undisturbed loops are fitted. With --judge, the same of the recordings in a folder."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import GPUTALLY, ROOT, TRAIN, build_cuda, output_of, own_row, report_of, under_run

LOOPS = [sys.executable, str(ROOT / "bench" / "steady_loops.py")]
# Launches, and the pause after every four in microseconds.
JOBS = {"heavy": ["4800", "4000"], "light": ["4000", "3000", "light"]}
# The same two without pauses, so that they take turns every 2 ms.
SATURATING = {"heavy": ["5600", "0"], "light": ["4800", "0", "light"]}
PAIRS = {"pausing": JOBS, "saturating": SATURATING}
PARTS = ["sharing", "operators", "convolutions", "decoding", "train"]


def record_one(path: Path, command: list[str]) -> None:
    began = time.monotonic()
    done = subprocess.run(under_run(path, ["timeout", "60", *command], "--quiet"), check=False)
    print(f"{path.name}: exit {done.returncode} after {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)


def record_sharing(folder: Path) -> None:
    """Alone, a job does a quarter of its launches."""
    with tempfile.TemporaryDirectory() as scratch:
        program = build_cuda("shared_job", Path(scratch))
        for name, (launches, *rest) in JOBS.items():
            record_one(folder / f"{name}-alone.tally", [program, "0", str(int(launches) // 4), *rest])
        for pair, jobs in PAIRS.items():
            job = [program, str(int(time.time()) + 2)]
            commands = [under_run(folder / f"{name}-{pair}.tally", job + jobs[name], "--quiet") for name in jobs]
            for process in [subprocess.Popen(command) for command in commands]:
                process.wait()


def record(folder: Path, options: Any) -> None:
    # PyTorch is slow to import the first time, so that overlaps the jobs that do not need it.
    alone = subprocess.Popen([*LOOPS, "alone", "0", options.seed], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    if "sharing" in options.only:
        record_sharing(folder)
    if "operators" in options.only:
        (folder / "alone.json").write_bytes(alone.communicate(b"\n")[0])
    alone.kill()
    for name in ("operators", "convolutions", "decoding"):
        if name in options.only:
            record_one(folder / f"{name}.tally", [*LOOPS, name, options.seconds, options.seed])
    if "train" in options.only:
        record_one(folder / "train.tally", [*TRAIN, "--ranges"])


def report_between(path: Path, first: float, last: float) -> Any:
    """Of a part of the recording's loop, from 0 to 1."""
    sql = "SELECT min(start_s), max(start_s) - min(start_s) FROM activities WHERE kind = 'kernel'"
    start_s, length_s = map(float, output_of([GPUTALLY, "query", "--csv", str(path), sql]).split()[-1].split(","))
    window = ["--from", str(start_s + first * length_s), "--to", str(start_s + last * length_s)]
    return json.loads(output_of([GPUTALLY, "report", "--json", str(path), *window]))


def describe_beat(name: str, report: Any) -> None:
    gpu = report["gpus"][0]
    beat = f"{gpu['sensor_beat_hz']:.1f} Hz" if gpu["sensor_beat_hz"] else "not known"
    print(f"{name}: {gpu['name']}, {gpu['uuid']}; {gpu['busy_time_s']:.0f} s of work; beat {beat}")


def judge_operators(report: Any, alone_w: dict[str, float]) -> None:
    """A kernel that reaches the power cap when it runs alone has no truth."""
    error_j = whole_j = 0.0
    for name, truth_w in alone_w.items():
        row = next(kernel for kernel in report["kernels"] if name in kernel["name"])
        capped = truth_w > 0.99 * report["gpus"][0]["power_limit_w"]
        holds = "at the cap" if capped else row["power_low_w"] <= truth_w <= row["power_high_w"]
        error_j += 0 if capped else abs(row["power_w"] - truth_w) * row["time_s"]
        whole_j += 0 if capped else truth_w * row["time_s"]
        print(
            f"  {name:22} {1e6 * row['avg_s']:4.0f} us, alone {truth_w:3.0f} W; {row['energy_method']} "
            f"{row['power_w']:3.0f} W ({row['power_low_w']:.0f} to {row['power_high_w']:.0f}), "
            f"{row['power_w'] / truth_w - 1:+.1%}; holds: {holds}"
        )
    print(f"  the errors add up to {error_j / whole_j:.1%} of the energy")


def is_narrow(row: Any) -> bool:
    return bool(
        max(row["energy_high_j"] - row["energy_j"], row["energy_j"] - row["energy_low_j"]) <= row["energy_j"] / 5
    )


def judge_coverage(report: Any) -> None:
    rows = report["kernels"] + report["copies"]
    time_s = sum(row["time_s"] for row in rows)
    singly_s = sum(row["time_s"] for row in rows if row["energy_method"] == "fitted" and is_narrow(row))
    pooled_s = sum(pool["time_s"] for pool in report["pools"] if is_narrow(pool) and pool["time_s"] <= time_s / 3)
    print(f"  to 20%: {singly_s / time_s:.0%} of the time singly, {pooled_s / time_s:.0%} in pools of at most a third")


def cut_in_halves(path: Path, scratch: Path) -> list[Path]:
    """A window's report still fits the whole recording, so the halves are made of its tables."""
    whole, halves = scratch / "whole", [scratch / "first", scratch / "second"]
    output_of([GPUTALLY, "export", str(path), "--force", "--to", "tables", "-o", str(whole)])
    middle_ns = 0
    for table in ("activities.csv", "samples.csv"):
        heading, *rows = (whole / table).read_text().splitlines(keepends=True)
        times_ns = [int(row[: row.index(",")]) for row in rows]
        middle_ns = middle_ns or statistics.median_low(times_ns)
        before = [row for row, time_ns in zip(rows, times_ns) if time_ns < middle_ns]
        # These are recorded only when they change.
        slow = {name: row for row in before for name in (",clock_reasons,", ",power_limit_w,") if name in row}
        carried = [f"{middle_ns}{row[row.index(',') :]}" for row in slow.values()]
        after = [row for row, time_ns in zip(rows, times_ns) if time_ns >= middle_ns]
        for half, kept in zip(halves, (before, carried + after)):
            half.mkdir(exist_ok=True)
            (half / table).write_text(heading + "".join(kept))
    return halves


def judge_halves(path: Path, scratch: Path) -> None:
    first, second = (
        {row["name"]: row for row in report_of(half)["kernels"] if row["energy_method"] == "fitted"}
        for half in cut_in_halves(path, scratch)
    )
    pairs = [(first[name], second[name]) for name in first if name in second]
    agreeing = sum(a["power_low_w"] <= b["power_high_w"] and b["power_low_w"] <= a["power_high_w"] for a, b in pairs)
    worst = max((abs(a["power_w"] / b["power_w"] - 1) for a, b in pairs), default=0)
    print(f"  of {len(pairs)} kernels fitted in both halves, {agreeing} agree; they differ by at most {worst:.0%}")


def judge_sharing(folder: Path) -> None:
    """The truth uses no fit: it is the mean reading while the job runs alone, less idle power for its pauses."""
    idle_w = report_of(folder / "heavy-pausing.tally")["gpus"][0]["idle_power_w"]
    for pair, name in itertools.product(PAIRS, JOBS):
        report = report_of(folder / f"{name}-{pair}.tally")
        describe_beat(f"{name}, {pair}", report)
        row = own_row(report)
        alone = report_between(folder / f"{name}-alone.tally", 0.15, 0.95)
        power_w = (
            idle_w + (alone["gpus"][0]["metrics"]["power_w"]["mean"] - idle_w) * 100 / alone["gpus"][0]["busy_pct"]
        )
        truth_j = power_w * alone["kernels"][0]["avg_s"] * int(PAIRS[pair][name][0])
        low, high = (row[key] / row["energy_j"] - 1 for key in ("energy_low_j", "energy_high_j"))
        error = row["energy_j"] / truth_j - 1
        print(f"  alone {truth_j:.0f} J; shared {row['energy_j']:.0f} J ({low:+.0%} to {high:+.0%}), {error:+.1%}")


def judge(folder: Path, parts: list[str], scratch: Path) -> None:
    for part in parts:
        path = folder / f"{part}.tally"
        if part == "sharing" and (folder / "heavy-alone.tally").exists():
            judge_sharing(folder)
        elif path.exists():
            describe_beat(part, report := report_of(path))
            if part == "operators":
                judge_operators(report, json.loads((folder / "alone.json").read_text()))
            else:
                judge_coverage(report)
                judge_halves(path, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seconds", default="20", help="of each loop")
    parser.add_argument("--seed", default="1", help="gives the operators' sizes and order")
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    parser.add_argument("--judge", type=Path, help="a folder that was kept; this needs no GPU")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.judge or options.keep or Path(scratch)
        if not options.judge:
            record(folder, options)
        judge(folder, options.only, Path(scratch))


if __name__ == "__main__":
    main()
