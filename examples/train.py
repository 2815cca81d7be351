"""Trains a small transformer on random data. Nothing in it knows of gputally:

gputally run -- python examples/train.py
"""

import argparse
import random
from collections.abc import Callable

import torch


def make_step(
    width: int, layers: int, batch: int, length: int, compiled: bool = False, ragged: bool = False
) -> Callable[[], float]:
    """Builds the model, and returns a function that trains for one step and gives the loss."""
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, layers)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    data = torch.randn(batch, length, width).cuda()

    forward = torch.compile(model) if compiled else model

    def step() -> float:
        inputs = data[:, : random.randint(length // 8, length)] if ragged else data
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = (forward(inputs) - inputs.roll(1, 1)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return float(loss.item())

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a small transformer on random data.")
    for name, default in (("width", 2048), ("layers", 6), ("batch", 16), ("length", 512), ("steps", 250)):
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--compile", action="store_true", help="use torch.compile")
    parser.add_argument("--ragged", action="store_true", help="give each step a length of its own")
    options = parser.parse_args()
    step = make_step(options.width, options.layers, options.batch, options.length, options.compile, options.ragged)
    losses = [step() for _ in range(options.steps)]
    print(f"loss {losses[-1]:.4f}")


if __name__ == "__main__":
    main()
