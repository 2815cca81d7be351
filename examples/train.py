"""Trains a small transformer on random data. Nothing in it knows of gputally:

gputally run -- python examples/train.py
"""

import argparse
import contextlib
import random
import sys
from collections.abc import Callable

import torch


def parse_options(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a small transformer on random data.")
    for name, default in (("width", 2048), ("layers", 6), ("batch", 16), ("length", 512), ("steps", 250)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--ragged", action="store_true", help="give each step a length of its own")
    parser.add_argument("--ranges", action="store_true", help="mark the parts of a step with NVTX")
    return parser.parse_args(words)


def make_step(options: argparse.Namespace) -> Callable[[], float]:
    """Builds the model, and returns a function that trains for one step and gives the loss."""
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(options.width, 8, 4 * options.width, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, options.layers)
    forward = torch.compile(model) if options.compile else model
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    data = torch.randn(options.batch, options.length, options.width).cuda()
    part = torch.cuda.nvtx.range if options.ranges else contextlib.nullcontext

    def step() -> float:
        inputs = data[:, : random.randint(options.length // 8, options.length)] if options.ragged else data
        with part("step"):
            with part("forward"), torch.autocast("cuda", dtype=torch.bfloat16):
                loss = (forward(inputs) - inputs.roll(1, 1)).square().mean()
            with part("backward"):
                optimiser.zero_grad()
                loss.backward()
            with part("optimiser"):
                optimiser.step()
        return float(loss.item())

    return step


def main() -> None:
    options = parse_options(sys.argv[1:])
    step = make_step(options)
    losses = [step() for _ in range(options.steps)]
    print(f"loss {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
