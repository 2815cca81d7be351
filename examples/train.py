"""Trains a small transformer on random data, and prints the time of a step.

gputally run -- python examples/train.py                         # bound by the GPU
gputally run -- python examples/train.py --width 256 --length 64 # bound by launches
"""

import argparse
import statistics
import time

import torch


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Train a small transformer on random data.")
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--batch", type=int, default=16)
    parser.add_argument("--length", type=int, default=512)
    parser.add_argument("--steps", type=int, default=200)
    return parser.parse_args()


def main() -> None:
    options = parse_arguments()
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(options.width, 8, 4 * options.width, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, options.layers)
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-4)
    batch = torch.randn(options.batch, options.length, options.width).cuda()
    seconds = []
    for _ in range(options.steps):
        start = time.perf_counter()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = (model(batch) - batch.roll(1, 1)).square().mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        value = loss.item()
        seconds.append(time.perf_counter() - start)
    print(f"loss {value:.4f}, median step {1000 * statistics.median(seconds):.3f} ms")


if __name__ == "__main__":
    main()
