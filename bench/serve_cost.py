"""What `serve` costs while it is scraped: CPU, memory, series and bytes. It runs on any driver.

A command after the options runs beside it, so that there are processes to account for.
"""

import argparse
import os
import re
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import GPUTALLY


def scrape(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
        return str(answer.read().decode())


def cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text(encoding="utf-8").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(pid: int, url: str, seconds: float, scrapes: int) -> None:
    while "gputally_driver_up 1" not in scrape(url):
        time.sleep(0.2)
    before = cpu_s(pid)
    time.sleep(seconds)
    used_s, page = cpu_s(pid) - before, scrape(url)
    series = [line for line in page.splitlines() if not line.startswith("#")]
    status = Path(f"/proc/{pid}/status").read_text(encoding="utf-8")
    memory_kib = int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
    gpus, processes = page.count("\ngputally_gpu_info"), page.count("\ngputally_process_info")
    print(f"{gpus} GPUs, {processes} processes: {100 * used_s / seconds:.2f}% of a core, {memory_kib / 1024:.0f} MiB")
    print(f"{len(series)} series, {len(page.encode())} bytes a scrape")
    before = cpu_s(pid)
    with ThreadPoolExecutor(100) as clients:
        list(clients.map(scrape, [url] * scrapes))
    print(f"{scrapes} scrapes by 100 clients: {1e6 * (cpu_s(pid) - before) / scrapes:.0f} us of CPU each, at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--scrapes", type=int, default=500)
    parser.add_argument("command", nargs="*")
    options = parser.parse_args()
    serve = subprocess.Popen([GPUTALLY, "serve", "--listen", "127.0.0.1:0"], stderr=subprocess.PIPE, text=True)
    children = [serve, *([subprocess.Popen(options.command, text=True)] if options.command else [])]
    try:
        assert serve.stderr
        measure(serve.pid, re.findall(r"http://\S+", serve.stderr.readline())[0], options.seconds, options.scrapes)
    finally:
        for child in children:
            child.terminate()
            child.wait()


if __name__ == "__main__":
    main()
