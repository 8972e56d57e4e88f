"""The optimiser of every fit that is never compiled."""

from contextlib import suppress
from inspect import unwrap

import torch


def _plain_adam() -> type[torch.optim.Adam]:
    """torch's own, without the wrappers that hide it from `torch.compile`. They spend over a second importing it.

    That leans on torch's internals, so it is tried on a known step before it is trusted.
    """
    with suppress(AttributeError, RuntimeError, TypeError):

        class Unwrapped(torch.optim.Adam):
            add_param_group = unwrap(torch.optim.Adam.add_param_group)
            zero_grad = unwrap(torch.optim.Adam.zero_grad)
            step = torch.no_grad()(unwrap(torch.optim.Adam.step))

        weight = torch.ones(1, requires_grad=True)
        optimiser, weight.grad = Unwrapped([weight], lr=0.25), torch.ones(1)
        optimiser.step()
        optimiser.zero_grad()
        if abs(weight.item() - 0.75) < 1e-4:
            return Unwrapped
    return torch.optim.Adam


Adam = _plain_adam()
