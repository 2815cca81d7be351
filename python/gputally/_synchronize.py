"""Waits for the GPU work of the frameworks that the program has imported. It imports none itself."""

import sys
from typing import Any


def _torch(torch: Any) -> None:
    cuda = torch.cuda
    # Waiting would open a context on a GPU that has none, and would break a graph that is being captured.
    if not cuda.is_initialized() or getattr(cuda, "is_current_stream_capturing", bool)():
        return
    count = getattr(cuda, "device_count", int)()
    if count <= 1:
        cuda.synchronize()
        return
    for device in range(count):
        if cuda.memory_reserved(device):
            cuda.synchronize(device)


def _cupy(cupy: Any) -> None:
    cupy.cuda.Device().synchronize()


def _jax(jax: Any) -> None:
    # Asking for the live arrays would start a back end that the program has not used yet.
    bridge = sys.modules.get("jax._src.xla_bridge")
    if getattr(bridge, "backends_are_initialized", lambda: True)():
        jax.block_until_ready(jax.live_arrays())
        jax.effects_barrier()


def synchronize() -> None:
    """Returns once the work queued by PyTorch, CuPy and JAX has finished."""
    for name, wait in (("torch", _torch), ("cupy", _cupy), ("jax", _jax)):
        if sys.modules.get(name) is not None:
            wait(sys.modules[name])
