"""On a real GPU, under `gputally run`: long kernels must not look like a second profiler, and a real one must work."""

import sys

import torch

data = torch.ones(1 << 20, device="cuda")
for _ in range(100):
    data += 1
torch.cuda._sleep(4_000_000_000)
torch.cuda.synchronize()
if sys.argv[1:] == ["profile"]:
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(100):
            data *= 1
            torch.cuda._sleep(20_000_000)
        torch.cuda.synchronize()
    print("the profiler saw", sum(event.device_type.name == "CUDA" for event in profile.events()), "of 200 kernels")
assert data[0].item() == 101
