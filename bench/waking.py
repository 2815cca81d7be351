"""On a real GPU: wakes and sleeps of dormant guests, and killed attachers, must leave their jobs unharmed.

The jobs run side by side. Each checks every result against its first.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import GPUTALLY, ROOT, build_cuda, dormant, output_of

IN_PYTHON = ["eager", "graph", "compiled", "threads", "loader", "recapturing", "capturing", "jax"]
NATIVE = ["native", "seldom", "churning", "updating", "native-capturing"]
KINDS = [*IN_PYTHON, *NATIVE]
WAKE_MANY = str(Path(GPUTALLY).parent / "bench" / "wake_many")
PATIENCE_S = 20
START_S = time.monotonic()


def kill_attachers(pid: int, count: int) -> None:
    for _ in range(count):
        with subprocess.Popen([GPUTALLY, "attach", str(pid)], stdout=subprocess.DEVNULL) as attach:
            time.sleep(random.uniform(0.1, 0.8))
            attach.kill()


def is_unharmed(kind: str, options: argparse.Namespace, native: str) -> bool:
    """A job that never stops capturing is to be refused."""
    is_refused = kind in ("capturing", "native-capturing")
    in_python = [sys.executable, str(ROOT / "bench" / ("waking_jax.py" if kind == "jax" else "waking_job.py")), kind]
    command = [native, kind] if kind in NATIVE else in_python
    with subprocess.Popen(dormant(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        assert job.stdout
        job.stdout.readline()
        kill_attachers(job.pid, options.kills)
        seconds = round(options.seconds - (time.monotonic() - START_S))
        if options.jobs > 1:
            seconds = 1 if is_refused else max(seconds, PATIENCE_S)
        seen = json.loads(output_of([WAKE_MANY, str(job.pid), str(options.wakes), str(seconds), options.rest_every]))
        if options.keep:
            recording = str(options.keep / f"{kind}-{job.pid}.tally")
            subprocess.run([GPUTALLY, "attach", str(job.pid), "-d", "1", "-q", "-o", recording], check=False)
        try:
            seen.update(json.loads(job.communicate(timeout=PATIENCE_S)[0] or "{}"))
        except subprocess.TimeoutExpired:
            job.kill()
    print(f"{kind:10} exit {job.returncode}, {seen}", flush=True)
    return bool(
        job.returncode == 0
        and seen["answers"]
        and (seen["refused"] if is_refused else seen["wakes"] >= options.wakes)
        and not seen["changed"]
        and not seen["repeated_ids"]
    )


def count_harmed(kind: str, options: argparse.Namespace, native: str) -> int:
    in_time = (job for job in range(options.jobs) if time.monotonic() - START_S < options.seconds - 1)
    return sum(not is_unharmed(kind, options, native) for _ in in_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--wakes", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1, help="of each kind, in turn: a first wake also loads CUPTI")
    parser.add_argument("--rest-every", default="20", help="wakes, for long enough that the guest unsubscribes")
    parser.add_argument("--kills", type=int, default=10, help="attachers that are killed beforehand")
    parser.add_argument("--seconds", type=int, default=300, help="from the start, after which no more wakes come")
    parser.add_argument("--keep", type=Path, help="a folder for a last second of each job")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(options.kinds)) as pool:
        native = build_cuda("waking_job", Path(scratch)) if set(NATIVE) & set(options.kinds) else ""
        harmed = sum(pool.map(lambda kind: count_harmed(kind, options, native), options.kinds))
    sys.exit(harmed > 0)


if __name__ == "__main__":
    main()
