"""A job of one kind that computes the same thing over and over, and counts the results that differ.

It prints a line when it is warm, and its counts when its input closes.
"""

import json
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

import torch

Step = Callable[[], Any]


def gradients(compiled: bool = False) -> Step:
    """Forward and backward, in which autograd launches from a thread of its own."""
    weights = [torch.randn(256, 256, device="cuda").div_(16).requires_grad_() for _ in range(4)]
    inputs = torch.randn(64, 256, device="cuda")

    def loss() -> Any:
        hidden = inputs
        for weight in weights:
            hidden = torch.tanh(hidden @ weight) + hidden
        return hidden.square().mean()

    forward = torch.compile(loss) if compiled else loss

    def step() -> Any:
        with torch.cuda.nvtx.range("step"):
            return torch.stack(torch.autograd.grad(forward(), weights))

    return step


def replays(work: Step, times: int) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = work()

    def step(_kept: Step = work) -> Any:  # its tensors must outlive the graph
        for _ in range(times):
            result.zero_()
            graph.replay()
        return result.clone()

    return step


def recapturing(work: Step) -> Step:
    """As a server does for a new shape. Each capture outlasts the time for which a waking guest looks on."""
    step, due_s = replays(work, 3), 0.0

    def slow_work() -> Any:
        for _ in range(8):
            time.sleep(0.03)
            result = work()
        return result

    def step_or_capture() -> Any:
        nonlocal step, due_s
        if time.monotonic() > due_s:
            step, due_s = replays(slow_work, 3), time.monotonic() + 3
        return step()

    return step_or_capture


def loading(work: Step) -> Step:
    """With forked workers, and a thread that pins their batches."""
    batches = iter(torch.utils.data.DataLoader(range(1 << 40), 4096, num_workers=2, pin_memory=True))

    def step() -> Any:
        batch = next(batches).cuda(non_blocking=True)
        return work() * (batch[1] - batch[0])

    return step


def build(kind: str) -> Step:
    work = gradients(compiled=kind == "compiled")
    work()
    if kind == "graph":
        return replays(work, 20)
    if kind == "loader":
        return loading(work)
    if kind == "recapturing":
        return recapturing(work)
    if kind == "capturing":
        return lambda: replays(work, 3)()
    return work


def repeat(kind: str, ready: threading.Barrier, stop: threading.Event, counts: list[dict[str, float]]) -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        step, own = build(kind), {"steps": 0, "changed": 0, "longest_s": 0.0}
        expected = step()
        ready.wait()
        while not stop.is_set():
            start_s = time.perf_counter()
            results = [step() for _ in range(4)]
            own["changed"] += sum(not torch.equal(result, expected) for result in results)
            own["steps"] += len(results)
            own["longest_s"] = max(own["longest_s"], time.perf_counter() - start_s)
        counts.append(own)


def main() -> None:
    kind, stop = sys.argv[1], threading.Event()
    counts: list[dict[str, float]] = []
    ready = threading.Barrier(5 if kind == "threads" else 2)
    threads = [threading.Thread(target=repeat, args=(kind, ready, stop, counts)) for _ in range(ready.parties - 1)]
    for thread in threads:
        thread.start()
    ready.wait()
    print("ready", flush=True)
    sys.stdin.read()
    stop.set()
    for thread in threads:
        thread.join()
    time.sleep(0.2)  # PyTorch aborts if autograd's thread still wants the GIL as Python ends
    if len(counts) < len(threads):
        sys.exit("a thread failed")
    sums = {key: sum(own[key] for own in counts) for key in ("steps", "changed")}
    print(json.dumps({**sums, "longest_s": max(own["longest_s"] for own in counts)}))


if __name__ == "__main__":
    main()
