"""Times training steps whenever the benchmark at the other end of a socket asks."""

import socket
import statistics
import sys
import time

from harness import ROOT

sys.path.insert(0, str(ROOT / "examples"))
from train import make_step, parse_options  # noqa: E402

STEPS_PER_TURN = 20


def main() -> None:
    step = make_step(parse_options(sys.argv[2:]))
    step()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(sys.argv[1])
        while connection.recv(1):
            seconds = []
            for _ in range(STEPS_PER_TURN):
                start = time.perf_counter()
                step()
                seconds.append(time.perf_counter() - start)
            connection.sendall(f"{1000 * statistics.mean(seconds)}".encode())


if __name__ == "__main__":
    main()
