"""On a real, idle GPU: the CPU time of `monitor` beside nvidia-smi's, on the same fields at 10 Hz."""

import argparse
import csv
import os
import signal
import statistics
import subprocess
import tempfile
import time

from harness import GPUTALLY

FIELDS = {
    "power.draw": "power_w",
    "temperature.gpu": "temperature_c",
    "utilization.gpu": "util_pct",
    "utilization.memory": "memory_util_pct",
    "memory.used": "memory_used_bytes",
    "clocks.sm": "sm_clock_mhz",
    "clocks.mem": "memory_clock_mhz",
    "pstate": "pstate",
}
COMMANDS = {
    "nvidia-smi": ["nvidia-smi", f"--query-gpu={','.join(FIELDS)}", "--format=csv,nounits", "-lms", "100"],
    "monitor --quiet": [GPUTALLY, "monitor", "--csv", "--quiet", "--metrics", ",".join(FIELDS.values())],
    # The summary adds the energy counter, which nvidia-smi does not read.
    "monitor": [GPUTALLY, "monitor", "--csv", "--metrics", ",".join(FIELDS.values())],
}


def measure(command: list[str], seconds: float) -> tuple[float, float]:
    """The CPU time in milliseconds, and the median power that it printed."""
    with tempfile.TemporaryFile("w+") as rows:
        process = subprocess.Popen(command, stdout=rows, stderr=subprocess.DEVNULL)
        time.sleep(seconds)
        process.send_signal(signal.SIGINT)
        usage = os.wait4(process.pid, 0)[2]
        rows.seek(0)
        powers = [float(row.get("power_w") or row["power.draw [W]"]) for row in csv.DictReader(rows)]
    return 1000 * (usage.ru_utime + usage.ru_stime), statistics.median(powers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cpu_ms: dict[str, list[float]] = {name: [] for name in COMMANDS}
    for _ in range(options.rounds):
        for name, command in COMMANDS.items():
            used_ms, power_w = measure(command, options.seconds)
            cpu_ms[name].append(used_ms)
            print(f"{name:15} {used_ms:6.1f} ms of CPU; the card idled at {power_w:.1f} W")
    for name in list(COMMANDS)[1:]:
        print(f"{name}: ratio {statistics.median(cpu_ms[name]) / statistics.median(cpu_ms['nvidia-smi']):.2f}")


if __name__ == "__main__":
    main()
