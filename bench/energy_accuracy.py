"""On a real, idle GPU: the energy of calibrated kernels, of two processes that share the card, and of ranges."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, TRAIN, build_cuda, output_of, own_row, report_of, run_together, under_run

OPERATORS = [sys.executable, str(ROOT / "bench" / "operators.py")]


def check_calibration(folder: Path) -> None:
    alone_w = json.loads(output_of([*OPERATORS, "alone"]))
    output_of(under_run(folder / "calibrated.tally", [*OPERATORS, "25"], "--calibrate"))
    kernels = report_of(folder / "calibrated.tally")["kernels"]
    for name, truth_w in alone_w.items():
        row = next(kernel for kernel in kernels if name in kernel["name"])
        print(
            f"{name:16} alone {truth_w:4.0f} W; {row['energy_method']} {row['power_w']:4.0f} W "
            f"({row['power_low_w']:.0f} to {row['power_high_w']:.0f}), {row['power_w'] / truth_w - 1:+.1%}; "
            f"{1e6 * row['avg_s']:.0f} us a call"
        )


def check_processes(folder: Path) -> None:
    program = build_cuda("shared_job", folder)
    jobs = {"heavy": ["2400", "4000"], "light": ["2000", "3000", "light"]}

    def bill(names: list[str]) -> dict[str, float]:
        start = str(int(time.time()) + 2)
        paths = {name: folder / f"{name}-of-{len(names)}.tally" for name in names}
        run_together([under_run(paths[name], [program, start, *jobs[name]], "--quiet") for name in names])
        return {name: own_row(report_of(paths[name]))["energy_j"] for name in names}

    alone_j, shared_j = bill(["heavy"]) | bill(["light"]), bill(list(jobs))
    for name in jobs:
        alone, shared = alone_j[name], shared_j[name]
        print(f"{name}: {alone:.1f} J alone, {shared:.1f} J shared, {shared / alone - 1:+.1%}")


def check_ranges(folder: Path) -> None:
    output_of(under_run(folder / "ranges.tally", [*TRAIN, "--ranges", "--steps", "60"]))
    report = report_of(folder / "ranges.tally")
    ranges = {row["path"]: row for row in report["ranges"]}
    for key in ("gpu_time_s", "energy_j"):
        parts = [ranges[f"step/{name}"][key] for name in ("forward", "backward", "optimiser")]
        print(f"{key}:", " + ".join(f"{part:.3f}" for part in parts), f"= {sum(parts):.3f};", end=" ")
        print(f"step {ranges['step'][key]:.3f}; process {own_row(report)[key]:.3f}")


def main() -> None:
    checks = {"calibration": check_calibration, "processes": check_processes, "ranges": check_ranges}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=checks)
    parser.add_argument("--keep", type=Path, help="a folder for the recordings")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in [options.only] if options.only else checks:
            checks[name](options.keep or Path(scratch))


if __name__ == "__main__":
    main()
