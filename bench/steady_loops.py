"""Steady PyTorch loops for kernel_energy.py: `steady_loops.py operators|alone|convolutions|decoding SECONDS SEED`.

`alone` waits for a line on its input, runs each operator of `operators` by itself, and prints their watts.
"""

import importlib
import json
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from harness import Counter
from torch.nn import functional

Work = Callable[[], object]


def repeat(work: list[Work], seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for piece in work:
            piece()
    torch.cuda.synchronize()


def make_operators(seed: int) -> dict[str, Work]:
    """Each is keyed by a part of its kernel's name. The seed gives their sizes and their order."""
    chance = random.Random(seed)

    def matrix(rows: int, columns: int = 8192, dtype: Any = torch.bfloat16) -> Any:
        return torch.randn(int(rows * chance.uniform(0.7, 1.3)), columns, device="cuda", dtype=dtype)

    added, soft, filled, summed, cut = (matrix(rows) for rows in (28000, 16000, 48000, 56000, 12000))
    scanned = torch.randn(64, int(2e5 * chance.uniform(0.7, 1.3)), device="cuda")
    pooled, special = matrix(9000).view(1, 1, -1, 8192), matrix(9000, dtype=torch.float32)
    cycles = chance.randrange(350_000, 600_000)
    operators: list[tuple[str, Work]] = [
        ("CUDAFunctor_add", lambda: added + added),
        ("SoftMax", lambda: torch.softmax(soft, 1)),
        ("FillFunctor", lambda: filled.fill_(1.5)),
        ("reduce_kernel", lambda: summed.amax(1)),
        ("triu_tril", lambda: torch.tril(cut)),
        ("scan", lambda: torch.cumsum(scanned, 1)),
        ("avg_pool2d", lambda: functional.avg_pool2d(pooled, 3, 2)),
        ("sin_kernel", lambda: torch.sin(special)),
        ("spin_kernel", lambda: torch.cuda._sleep(cycles)),
    ]
    chance.shuffle(operators)
    return dict(operators)


def measure_power(counter: Counter) -> float:
    """The counter moves in steps, so both ends are taken just as it has moved."""
    marks = []
    for wait_s in (0.25, 0.65):
        time.sleep(wait_s)
        before = counter.joules()
        while (joules := counter.joules()) == before:
            continue
        marks.append((joules, time.monotonic()))
    return (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1])


def power_alone(operator: Work, counter: Counter) -> float:
    operator()
    torch.cuda.synchronize()
    with ThreadPoolExecutor(1) as pool:
        power_w, queued = pool.submit(measure_power, counter), []
        while not power_w.done():
            for _ in range(40):
                operator()
            queued.append(torch.cuda.Event())
            queued[-1].record()
            if len(queued) > 3:
                queued.pop(0).synchronize()
    return power_w.result()


def make_convolutions() -> Work:
    """One training step of a residual network of bottleneck blocks."""
    nn = torch.nn

    def unit(inputs: int, outputs: int, size: int, stride: int = 1) -> Any:
        return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))

    stem = nn.Sequential(unit(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    blocks, width = nn.ModuleList(), 64
    for inner, count in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for place in range(count):
            stride = 2 if inner > 64 and not place else 1
            body = [unit(width, inner, 1), nn.ReLU(), unit(inner, inner, 3, stride), nn.ReLU()]
            skip = nn.Identity() if place else unit(width, 4 * inner, 1, stride)
            blocks.append(nn.ModuleList([nn.Sequential(*body, unit(inner, 4 * inner, 1)), skip]))
            width = 4 * inner
    head = nn.Linear(width, 1000)
    model = nn.ModuleList([stem, blocks, head]).cuda().to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    images = torch.randn(256, 3, 224, 224, device="cuda").to(memory_format=torch.channels_last)
    labels = torch.randint(1000, (256,), device="cuda")

    def step() -> None:
        with torch.autocast("cuda", dtype=torch.bfloat16):
            features = stem(images)
            for body, skip in blocks:
                features = functional.relu(body(features) + skip(features))
            loss = functional.cross_entropy(head(features.mean((2, 3))), labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    return step


def make_decoding() -> Work:
    """One token of a language model with a cache of keys and values, replayed as a graph."""
    batch, heads, width, inner, past, words = 32, 32, 4096, 11008, 1024, 32000

    def weights(*shape: int) -> Any:
        return torch.empty(shape, device="cuda", dtype=torch.bfloat16).normal_(std=0.02)

    table, tokens = weights(words, width), torch.randint(words, (batch,), device="cuda")
    shapes = [(3 * width, width), (width, width), (2 * inner, width), (width, inner)]
    layers = [[weights(*shape) for shape in shapes + 2 * [(batch, heads, past, width // heads)]] for _ in range(12)]

    def decode() -> None:
        state = table[tokens]
        for project, merge, up, down, keys, values in layers:
            mixed = functional.linear(functional.rms_norm(state, (width,)), project)
            query, key, value = mixed.view(batch, 3, heads, 1, -1).unbind(1)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            attended = functional.scaled_dot_product_attention(query, keys, values)
            state = state + functional.linear(attended.reshape(batch, width), merge)
            gate, lifted = functional.linear(functional.rms_norm(state, (width,)), up).chunk(2, 1)
            state = state + functional.linear(functional.silu(gate) * lifted, down)
        tokens.copy_(functional.linear(state, table).argmax(1))

    repeat([decode], 0.1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        decode()

    def step() -> None:
        graph.replay()
        tokens.tolist()

    return step


def main() -> None:
    name, seconds, seed = sys.argv[1], float(sys.argv[2]), int(sys.argv[3])
    if name == "alone":
        # Optimisers import this; it is then in the page cache for them.
        importlib.import_module("torch._dynamo")

        sys.stdin.readline()
        counter = Counter()
        print(json.dumps({key: power_alone(operator, counter) for key, operator in make_operators(seed).items()}))
        return
    makers = {"convolutions": make_convolutions, "decoding": make_decoding}
    work = [makers[name]()] if name in makers else list(make_operators(seed).values())
    repeat(work, 0.01)
    repeat(work, seconds)


if __name__ == "__main__":
    main()
