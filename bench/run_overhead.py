"""On a real GPU: the time that `run` and nsys add to a launch-bound PyTorch step, pinned and interleaved."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import TRAIN, under_run


def step_ms(command: list[str]) -> float:
    # The status is not checked: an nsys without its importer fails after the program has finished.
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    found = re.search(r"median step ([\d.]+) ms", done.stdout)
    if not found:
        sys.exit(f"{command[0]} gave no step time:\n{done.stdout}{done.stderr}")
    return float(found[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", default=shutil.which("nsys"), required=not shutil.which("nsys"))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[-4:]))
    train = ["taskset", "-c", cpus, *TRAIN, "--width", "256", "--length", "64", "--steps", "200"]
    with tempfile.TemporaryDirectory() as scratch:
        variants = {
            "untraced": train,
            "gputally run": under_run(Path(scratch) / "run.tally", train),
            "nsys -t cuda": [options.nsys, "profile", "-t", "cuda", "-f", "true", "-o", f"{scratch}/nsys", *train],
        }
        times: dict[str, list[float]] = {name: [] for name in variants}
        for turn in range(options.rounds):
            names = list(variants)
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                times[name].append(step_ms(variants[name]))
    base = statistics.median(times["untraced"])
    for name, values in times.items():
        middle = statistics.median(values)
        print(f"{name:14} {middle:7.2f} ms ({min(values):.2f} to {max(values):.2f}), adds {middle - base:5.2f} ms")


if __name__ == "__main__":
    main()
