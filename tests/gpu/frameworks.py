"""On a real GPU: a region waits for the queued work of PyTorch, CuPy and JAX."""

import os
import time

import gputally

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def check(name, enqueue, wait):
    wait(enqueue())
    start = time.perf_counter()
    wait(enqueue())
    whole = time.perf_counter() - start
    with gputally.region(name) as region:
        kept = enqueue()
    print(region, f"against {whole:.3f} s")
    assert region.seconds > 0.9 * whole and kept is not None


def power(matrix):
    result = matrix
    for _ in range(10):
        result = result @ matrix
    return result


with gputally.Monitor(metrics="all") as monitor:
    import torch

    check("torch", lambda: power(torch.ones(8192, 8192, device="cuda")), lambda _: torch.cuda.synchronize())
    import cupy

    check("cupy", lambda: power(cupy.ones((8192, 8192), "f")), lambda _: cupy.cuda.Device().synchronize())
    import jax

    check("jax", lambda: power(jax.numpy.ones((8192, 8192))), jax.block_until_ready)
print(*monitor.results.notes, sep="\n")
for metric in monitor.results.metrics:
    values = monitor.results.series(metric).values
    print(f"{metric}: {len(values)} readings, {min(values):g} to {max(values):g}")
monitor.results.save("frameworks.tally", overwrite=True)
