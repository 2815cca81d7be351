"""A fixed loop of PyTorch operators; or, with `alone`, each by itself while the energy counter is read."""

import json
import sys
import time
from collections.abc import Callable

import torch
from harness import Counter


def repeat(operators: list[Callable[[], object]], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for operator in operators:
            operator()


def power_alone(operator: Callable[[], object], counter: Counter) -> float:
    """The counter moves in steps, so both ends are taken just as it has moved, with work still queued."""

    def next_step() -> tuple[float, float]:
        for _ in range(500):
            operator()
        before = counter.joules()
        while (joules := counter.joules()) == before:
            continue
        return joules, time.monotonic()

    repeat([operator], 0.3)
    first_j, first_s = next_step()
    repeat([operator], 1)
    last_j, last_s = next_step()
    torch.cuda.synchronize()
    return (last_j - first_j) / (last_s - first_s)


def main() -> None:
    wide = torch.randn(32768, 8192, device="cuda", dtype=torch.bfloat16)
    narrow = torch.randn(64, 1 << 18, device="cuda")
    # Each is keyed by a part of its kernel's name.
    operators: dict[str, Callable[[], object]] = {
        "CUDAFunctor_add": lambda: wide + wide,
        "SoftMax": lambda: torch.softmax(wide, 1),
        "layer_norm": lambda: torch.nn.functional.layer_norm(wide, (8192,)),
        "scan": lambda: torch.cumsum(narrow, 1),
    }
    if sys.argv[1] == "alone":
        counter = Counter()
        print(json.dumps({name: power_alone(operator, counter) for name, operator in operators.items()}))
    else:
        repeat(list(operators.values()), float(sys.argv[1]))
        torch.cuda.synchronize()


if __name__ == "__main__":
    main()
