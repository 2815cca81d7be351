"""On a real GPU: a 200 ms region's energy against the counter over fifty repeats, from C and from Python."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from harness import GPUTALLY, ROOT, Counter, output_of

sys.path.insert(0, str(ROOT / "python"))
import gputally  # noqa: E402

REPEATS = 50
ALONE = 8


def fresh_reading(counter: Counter) -> tuple[float, float]:
    """The counter just after it has changed, and the time."""
    stale = counter.joules()
    while (joules := counter.joules()) == stale:
        pass
    return joules, time.perf_counter()


def compare(language: str, repeat: Callable[[int], list[float]]) -> None:
    counter = Counter()
    repeat(5)
    time.sleep(0.5)
    rest_j, rest_s = fresh_reading(counter)
    time.sleep(0.5)
    before_j, before_s = fresh_reading(counter)
    start = time.perf_counter()
    in_a_row = repeat(REPEATS)
    working_s = time.perf_counter() - start
    time.sleep(0.2)
    after_j, after_s = fresh_reading(counter)
    idle_w = (before_j - rest_j) / (before_s - rest_s)
    truth = (after_j - before_j - idle_w * (after_s - before_s - working_s)) / REPEATS
    alone = []
    for _ in range(ALONE):
        time.sleep(0.33)
        alone += repeat(1)
    print(f"{language}: the truth is {truth:.1f} J in {1000 * working_s / REPEATS:.0f} ms")
    for label, energies in (("back to back", in_a_row), ("alone, from idle", alone)):
        errors = [100 * (energy / truth - 1) for energy in energies]
        print(f"  {label}: median {statistics.median(errors):+.1f}%, from {min(errors):+.1f}% to {max(errors):+.1f}%")


def from_c(folder: Path) -> None:
    build, program = Path(GPUTALLY).parent, str(folder / "region")
    linking = [f"-I{ROOT}/include", f"-L{build}", "-lgputally", f"-Xlinker=-rpath={build}"]
    output_of(["nvcc", "-O2", "-arch=native", str(ROOT / "bench/region_accuracy.cu"), *linking, "-o", program])
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def repeat(count: int) -> list[float]:
            assert process.stdout
            print(count, file=process.stdin, flush=True)
            return [float(word) for word in process.stdout.readline().split()]

        compare("C", repeat)


def from_python() -> None:
    data = torch.rand(1 << 26, device="cuda")

    def measure(launches: int) -> gputally.Region:
        with gputally.region("sine") as region:
            for _ in range(launches):
                data.sin_()
        return region

    measure(10)
    launches = int(0.2 / (measure(100).seconds or 1) * 100)
    compare("Python", lambda count: [measure(launches).energy_j or 0 for _ in range(count)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        from_c(Path(scratch))
    from_python()
