"""Repeatable random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

CPU = torch.device("cpu")


@contextmanager
def seeded(seed: int, device: torch.device = CPU) -> Iterator[None]:
    """Repeatable random numbers on the processor and on `device`, with the caller's own left as they were."""
    with torch.random.fork_rng([] if device == CPU else [device], device_type=device.type):
        torch.default_generator.manual_seed(seed)
        if device != CPU:  # `torch.manual_seed` would also reseed every other GPU
            torch.get_device_module(device).set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
