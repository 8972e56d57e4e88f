"""The one gradient-descent loop that the MPG, the caches and Tip-Adapter-F share."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import torch
from torch import Tensor

from traitshot.core.console import progress
from traitshot.core.errors import TraitshotError
from traitshot.support import Support


class Schedule(Protocol):
    @property
    def epochs(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Repeatable random numbers inside the block, with the caller's own left as they were."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def train(
    title: str,
    parameters: Iterable[Tensor],
    loss_of: Callable[[Tensor, Tensor, float], Tensor],
    support: Support,
    schedule: Schedule,
    *,
    all_views: bool = False,
    warm_up: float = 0,
    eps: float = 1e-8,
) -> list[float]:
    """Minimise `loss_of(rows, views, done)` with AdamW and cosine decay. Returns each epoch's mean loss.

    `done` goes from 0 in the first epoch to 1 in the last. An epoch shows each photo in one random view or,
    with `all_views`, in each. `warm_up` is the share of the steps over which the learning rate rises.
    """
    views = support.features["embedding"].shape[1]

    def batches() -> list[tuple[Tensor, Tensor]]:
        rows = support.balanced_order()
        if all_views:
            picks = torch.randperm(len(rows) * views)
            rows, view = rows[picks // views], picks % views
        else:
            view = torch.randint(views, rows.shape)
        return list(zip(rows.split(schedule.batch_size), view.split(schedule.batch_size), strict=True))

    steps = schedule.epochs * len(batches())
    optimiser = torch.optim.AdamW(parameters, schedule.learning_rate, eps=eps, fused=True)
    scheduler = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda s: min(1, (s + 1) / max(1, warm_up * steps)) * (1 + math.cos(math.pi * s / steps)) / 2
    )
    history = []
    with progress(title, steps, "step") as bar, torch.enable_grad():
        for epoch in range(schedule.epochs):
            losses = []
            for rows, view in batches():
                loss = loss_of(rows, view, epoch / max(1, schedule.epochs - 1))
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                scheduler.step()
                losses.append(loss.detach())
                bar.update()
            history.append(float(torch.stack(losses).mean()))
            if not math.isfinite(history[-1]):
                raise TraitshotError(f"{title} diverged in epoch {epoch + 1}. Lower its learning_rate.")
    return history
