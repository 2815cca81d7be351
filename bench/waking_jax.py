"""As waking_job.py, in JAX, which runs a step as a graph, and updates that graph each time."""

import json
import os
import select
import sys
from typing import Any

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax


def loss(weights: Any, hidden: Any) -> Any:
    for weight in weights:
        hidden = jax.numpy.tanh(hidden @ weight) + hidden
    return (hidden**2).mean()


def main() -> None:
    weights = jax.random.normal(jax.random.key(0), (8, 256, 256)) / 16
    inputs = jax.random.normal(jax.random.key(1), (64, 256))
    step = jax.jit(jax.grad(loss))
    expected, steps, changed = step(weights, inputs), 0, 0
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        results = [step(weights, inputs) for _ in range(4)]
        changed += sum(not jax.numpy.array_equal(result, expected) for result in results)
        steps += len(results)
    print(json.dumps({"steps": steps, "changed": changed}))


if __name__ == "__main__":
    main()
