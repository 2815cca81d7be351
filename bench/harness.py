"""What the benchmarks share."""

import ctypes
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
GPUTALLY = str(Path(os.environ.get("GPUTALLY_BUILD", ROOT / "build")) / "gputally")
TRAIN = [sys.executable, str(ROOT / "examples" / "train.py")]


def output_of(command: list[str]) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mb: float
    output: bytes


def measure(command: list[str], folder: Path = Path()) -> Cost:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command[:2])} failed: {errors.read()}")
        output.seek(0)
        return Cost(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output.read())


def run_together(commands: list[list[str]]) -> None:
    processes = [subprocess.Popen(command) for command in commands]
    if any([process.wait() for process in processes]):
        sys.exit(f"{' '.join(commands[0])}, or one beside it, failed")


def build_cuda(name: str, folder: Path, *options: str, within: str = "bench") -> str:
    program = str(folder.resolve() / name)
    output_of(["nvcc", "-O2", "-arch=native", str(ROOT / within / f"{name}.cu"), *options, "-o", program])
    return program


def under_run(recording: Path, command: list[str], *options: str) -> list[str]:
    return [GPUTALLY, "run", "--force", "-o", str(recording), *options, "--", *command]


def dormant(command: list[str]) -> list[str]:
    return ["env", *output_of([GPUTALLY, "env", "--plain"]).splitlines(), *command]


def report_of(*recordings: Path) -> Any:
    return json.loads(output_of([GPUTALLY, "report", "--json", *map(str, recordings)]))


def own_row(report: Any) -> Any:
    return next(process for process in report["processes"] if process["of_job"])


class Counter:
    """GPU 0's energy counter, read straight from NVML and not through gputally."""

    def __init__(self) -> None:
        self.nvml = ctypes.CDLL("libnvidia-ml.so.1")
        self.device = ctypes.c_void_p()
        if self.nvml.nvmlInit_v2() or self.nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(self.device)):
            sys.exit("NVML has no GPU 0")

    def joules(self) -> float:
        millijoules = ctypes.c_uint64()
        if self.nvml.nvmlDeviceGetTotalEnergyConsumption(self.device, ctypes.byref(millijoules)):
            sys.exit("GPU 0 has no energy counter")
        return millijoules.value / 1000
