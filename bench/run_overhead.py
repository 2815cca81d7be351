"""On a real GPU: the time that each way of tracing, a bare CUPTI client and nsys add to four PyTorch loops with ranges.

Each variant is a live process, pinned to the same CPUs. They take short turns in a random order, so drift falls on all
alike. Two copies of one program differ by a few percent, so one that can begin late is compared with itself before.
"""

import argparse
import json
import math
import os
import random
import shutil
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from harness import GPUTALLY, ROOT, dormant, output_of, under_run

PATIENCE_S = 90
BARE_CUPTI = str(Path(GPUTALLY).with_name("libbare-cupti.so"))
LOOPS = {"eager": 0.03, "graphs": 0.008, "decoding": 0.008, "GPU-bound": 0.01}  # and the seconds of a turn
LATE = ["asleep again", "attached", "bare CUPTI, late"]
UNDER_RUN = {
    "run --trace-share 2": ["--trace-share", "2"],
    "run": [],
    "run --whole-graphs": ["--whole-graphs"],
}
VARIANTS = ["untraced", "dormant", *LATE, *UNDER_RUN, "bare CUPTI", "nsys -t cuda,nvtx"]


class Worker:
    def __init__(self, variant: str, folder: Path, nsys: str) -> None:
        folder.mkdir()
        self.variant = variant
        self.times: dict[str, list[float]] = {}  # by phase and loop
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(folder / "socket"))
        self.listener.listen()
        command = [sys.executable, str(ROOT / "bench" / "overhead_worker.py"), str(folder / "socket")]
        if variant in UNDER_RUN:
            command = under_run(folder / "run.tally", command, "-q", *UNDER_RUN[variant])
        elif variant in ("dormant", "asleep again", "attached"):
            command = dormant(command)
        elif variant == "bare CUPTI":
            command = ["env", f"CUDA_INJECTION64_PATH={BARE_CUPTI}", *command]
        elif variant.startswith("nsys"):
            command = [nsys, "profile", "-t", "cuda,nvtx", "-o", str(folder / "nsys"), *command]
        self.folder = folder
        self.processes = [self.start(command)]

    def start(self, command: list[str]) -> "subprocess.Popen[bytes]":
        """Runs that knew of each other would record each other's kernels."""
        environment = {**os.environ, "GPUTALLY_SHARED_DIR": str(self.folder), "OMP_NUM_THREADS": "1"}
        return subprocess.Popen(command, env=environment, start_new_session=True)

    def connect(self) -> None:
        self.connection = self.listener.accept()[0]
        self.pid = struct.unpack("iii", self.connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]
        output_of(
            ["taskset", "-a", "-p", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[-4:])), str(self.pid)]
        )

    def ask(self, what: str, value: Any) -> float:
        self.connection.sendall(json.dumps([what, value]).encode())
        return float(self.connection.recv(64))

    def begin_late(self) -> None:
        if self.variant == "bare CUPTI, late":
            self.ask("load", BARE_CUPTI)
        elif self.variant in LATE:
            recording = str(self.folder / "attach.tally")
            self.processes.append(self.start([GPUTALLY, "attach", str(self.pid), "-d", "1000", "-q", "-o", recording]))

    def await_trace(self) -> None:
        """Every loop runs under the trace, before the guest that is to sleep again does so."""
        command = [GPUTALLY, "report", "--json", str(self.folder / "attach.tally")]
        for _ in range(PATIENCE_S):
            is_traced = b'"short_name"' in subprocess.run(command, capture_output=True, check=False).stdout
            for loop in LOOPS:
                self.ask(loop, 0)
            if is_traced:
                break
        else:
            sys.exit("attach traced nothing")
        if self.variant == "asleep again":
            self.processes[-1].send_signal(signal.SIGINT)
            self.processes.pop().wait()


def take_turns(workers: list[Worker], phase: str, rounds: int) -> None:
    for _ in range(rounds):
        for loop, seconds in LOOPS.items():
            for worker in random.sample(workers, len(workers)):
                worker.times.setdefault(f"{phase} {loop}", []).append(worker.ask(loop, seconds))


def log_ratio(worker: Worker, untraced: list[Worker], key: str) -> float:
    """To the untraced in the same rounds. Turns at 2% are rare, so a median would miss them."""
    bases = map(statistics.median, zip(*(each.times[key] for each in untraced)))
    average = statistics.mean if "share" in worker.variant else statistics.median
    return math.log(average([own / base for own, base in zip(worker.times[key], bases)]))


def print_costs(workers: list[Worker]) -> None:
    untraced = [worker for worker in workers if worker.variant == "untraced"]
    for loop in LOOPS:
        print(f"{loop}: {1000 * statistics.median(untraced[0].times[f'after {loop}']):.3f} ms a step")
        for variant in dict.fromkeys(worker.variant for worker in workers):
            added = [
                log_ratio(worker, untraced, f"after {loop}")
                - (log_ratio(worker, untraced, f"before {loop}") if variant in LATE else 0)
                for worker in workers
                if worker.variant == variant
            ]
            each = ", ".join(f"{100 * math.expm1(value):.1f}" for value in added)
            print(f"  {variant:20} adds {100 * math.expm1(statistics.mean(added)):5.1f}%  ({each})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nsys", default=shutil.which("nsys"), help="without one it is left out")
    parser.add_argument("--copies", type=int, default=3, help="processes of each variant but nsys")
    parser.add_argument("--also", nargs="+", choices=VARIANTS, default=[], help="one more process of each of these")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--times", type=Path, help="a file for every turn's time")
    options = parser.parse_args()
    socket.setdefaulttimeout(PATIENCE_S)
    variants = VARIANTS[:-1] * options.copies + options.also + (VARIANTS[-1:] if options.nsys else [])
    with tempfile.TemporaryDirectory() as scratch:
        workers = [Worker(name, Path(scratch) / str(number), options.nsys) for number, name in enumerate(variants)]
        try:
            for worker in workers:
                worker.connect()
            take_turns(
                [worker for worker in workers if worker.variant in ("untraced", *LATE)], "before", options.rounds
            )
            for worker in workers:
                worker.begin_late()
            for worker in workers:
                if len(worker.processes) > 1:
                    worker.await_trace()
            take_turns(workers, "after", options.rounds)
        finally:
            if options.times:
                options.times.write_text(json.dumps([[worker.variant, worker.times] for worker in workers]))
            # Their reports are not wanted, and nsys takes long to write one.
            for process in (process for worker in workers for process in worker.processes):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    print_costs(workers)


if __name__ == "__main__":
    main()
