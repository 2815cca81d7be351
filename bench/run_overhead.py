"""On a real GPU: the time that `run`, a bare CUPTI client and nsys add to a PyTorch step.

Each variant is a live process, pinned to the same CPUs. They take turns, so drift falls on all alike.
"""

import argparse
import os
import shutil
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import GPUTALLY, ROOT, output_of, under_run

WARM_UP_TURNS = 2
TURNS = 10
PATIENCE_S = 90
BARE_CUPTI = Path(GPUTALLY).with_name("libbare-cupti.so")
# The options of examples/train.py, and the variants.
STEPS = {
    "launch-bound": ("--width 256 --length 64", ["untraced", "run --no-trace", "run", "bare CUPTI", "nsys -t cuda"]),
    "GPU-bound": ("--layers 2", ["untraced", "run --no-trace", "run", "bare CUPTI"]),
}


def variant_command(name: str, worker: list[str], folder: Path, nsys: str) -> list[str]:
    return {
        "untraced": worker,
        "run --no-trace": under_run(folder / "outside.tally", worker, "--no-trace"),
        "run": under_run(folder / "traced.tally", worker),
        "bare CUPTI": ["env", f"CUDA_INJECTION64_PATH={BARE_CUPTI}", *worker],
        "nsys -t cuda": [nsys, "profile", "-t", "cuda", "-f", "true", "-o", str(folder / "nsys"), *worker],
    }[name]


def measure(times: dict[str, list[float]], model: str, folder: Path, nsys: str) -> None:
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[-4:]))
    listeners, processes = {}, []
    try:
        for number, name in enumerate(times):
            address = str(folder / f"socket-{number}")
            listeners[name] = socket.socket(socket.AF_UNIX)
            listeners[name].bind(address)
            listeners[name].listen()
            worker = [sys.executable, str(ROOT / "bench" / "step_worker.py"), address]
            worker += model.split()
            processes.append(subprocess.Popen(variant_command(name, worker, folder, nsys), start_new_session=True))
        connections = {name: listener.accept()[0] for name, listener in listeners.items()}
        # They start side by side, and are pinned only now.
        for connection in connections.values():
            pid = struct.unpack("iii", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
            output_of(["taskset", "-a", "-p", "-c", cpus, str(pid)])
        for turn in range(WARM_UP_TURNS + TURNS):
            for name, connection in connections.items():
                connection.sendall(b".")
                step_ms = float(connection.recv(64))
                if turn >= WARM_UP_TURNS:
                    times[name].append(step_ms)
    finally:
        # Their reports are not wanted, and nsys takes long to write one.
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def compare(step: str, launches: int, nsys: str) -> None:
    model, variants = STEPS[step]
    times: dict[str, list[float]] = {name: [] for name in variants}
    for launch in range(launches):
        with tempfile.TemporaryDirectory() as scratch:
            measure(times, model, Path(scratch), nsys)
        print(f"{step}, launch {launch + 1}:", *(f"{statistics.median(each[-TURNS:]):.2f}" for each in times.values()))
    base = statistics.median(times["untraced"])
    for name, values in times.items():
        low, middle, high = statistics.quantiles(values, n=4)
        print(f"{name:15} {middle:6.2f} ms a step (quartiles {low:.2f} to {high:.2f}), adds {middle - base:5.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", default=shutil.which("nsys"), required=not shutil.which("nsys"))
    parser.add_argument("--launches", type=int, default=3, help="how often the processes are started anew")
    parser.add_argument("--only", choices=STEPS)
    options = parser.parse_args()
    socket.setdefaulttimeout(PATIENCE_S)
    for step in [options.only] if options.only else STEPS:
        compare(step, options.launches, options.nsys)


if __name__ == "__main__":
    main()
