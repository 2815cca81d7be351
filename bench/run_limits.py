"""On a real GPU: how long `run -- true` takes beside nvidia-smi, and 30 million kernels from a CUDA graph."""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import build_cuda, output_of, own_row, under_run


def check_start(folder: Path) -> None:
    commands = {"nvidia-smi": ["nvidia-smi"], "run -- true": under_run(folder / "true.tally", ["true"])}
    times_ms: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(11):
        for name, command in commands.items():
            start = time.perf_counter()
            output_of(command)
            times_ms[name].append(1000 * (time.perf_counter() - start))
    for name, values in times_ms.items():
        print(f"{name:12} {statistics.median(values):.0f} ms ({min(values):.0f} to {max(values):.0f})")


def resident_mib(pid: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) >> 10


def memory_mib(recorder: int) -> tuple[int, int, int]:
    children = Path(f"/proc/{recorder}/task/{recorder}/children").read_text().split()
    card = int(output_of(["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]))
    return resident_mib(recorder), max(resident_mib(int(child)) for child in children), card


def check_many(folder: Path, millions: int) -> None:
    command = under_run(folder / "many.tally", [build_cuda("many_kernels", folder), str(millions)], "--json")
    readings = []
    with tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        recorder = subprocess.Popen(command, stderr=output)
        while recorder.poll() is None:
            time.sleep(0.5)
            try:
                readings.append(memory_mib(recorder.pid))
            except (OSError, IndexError, ValueError):
                continue
        took_s = time.monotonic() - start
        output.seek(0)
        report = json.load(output)
    traced = sum(kernel["calls"] for kernel in report["kernels"])
    print(f"{traced:,} of {millions * 10**6:,} kernels in {report['duration_s']:.1f} s; ended after {took_s:.1f} s")
    print("notes:", *(note["kind"] for note in report["notes"]), f"; GPU time {own_row(report)['gpu_time_s']:.1f} s")
    for column, name in enumerate(("recorder", "program", "card")):
        print(
            f"{name:9} MiB, by fifths:", *(readings[(len(readings) - 2) * fifth // 5][column] for fifth in range(1, 6))
        )
    print(f"recording: {(folder / 'many.tally').stat().st_size / report['events']:.1f} bytes an event")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=int, default=30)
    with tempfile.TemporaryDirectory() as scratch:
        check_start(Path(scratch))
        check_many(Path(scratch), parser.parse_args().millions)


if __name__ == "__main__":
    main()
