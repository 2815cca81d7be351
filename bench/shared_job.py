"""The PyTorch twin of shared_job.cu: a fixed number of small training steps, from a given moment on."""

import sys
import time

import torch


def main() -> None:
    start, steps = float(sys.argv[1]), int(sys.argv[2])
    model = torch.nn.Sequential(*(torch.nn.Linear(2048, 2048, device="cuda") for _ in range(4)))
    data = torch.randn(1024, 2048, device="cuda")
    for step in range(steps):
        model.zero_grad()
        model(data).square().mean().backward()
        torch.cuda.synchronize()
        time.sleep(0.004 if step else max(start - time.time(), 0))


if __name__ == "__main__":
    main()
