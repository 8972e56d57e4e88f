"""The gradient-descent loop that the MPG, the caches and Tip-Adapter-F share."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import torch
from torch import Tensor

from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.tensors import run_key
from traitshot.data.support import Support
from traitshot.training.adam import Adam
from traitshot.training.checkpoint import Checkpoint

WEIGHT_DECAY = 0.01


class Schedule(Protocol):
    @property
    def epochs(self) -> int: ...
    @property
    def batch_size(self) -> int: ...
    @property
    def learning_rate(self) -> float: ...


def train(
    title: str,
    parameters: Iterable[Tensor],
    loss_of: Callable[[Tensor, Tensor, float], Tensor],
    support: Support,
    schedule: Schedule,
    *,
    reads: Iterable[Tensor],
    all_views: bool = False,
    warm_up: float = 0,
    eps: float = 1e-8,
) -> list[float]:
    """Minimise `loss_of(rows, views, done)` with AdamW and cosine decay. Returns each epoch's mean loss.

    `done` goes from 0 in the first epoch to 1 in the last. An epoch shows each photo in one random view or,
    with `all_views`, in each. `warm_up` is the share of the steps over which the learning rate rises.
    A killed run resumes, with the same result, if the tensors that the loss `reads` are the same.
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

    optimiser, each = Adam(parameters, eps=eps, decay=WEIGHT_DECAY), len(batches())
    steps, start = schedule.epochs * each, [*optimiser.parameters, torch.get_rng_state(), support.labels]
    checkpoint = Checkpoint(run_key((title, schedule), [*start, *reads]), optimiser.state)
    if history := checkpoint.restore():
        logger.info(f"{title} resumes after epoch {len(history)} of {schedule.epochs}.")
    with progress(title, steps - len(history) * each, "step") as bar, torch.enable_grad():
        for epoch in range(len(history), schedule.epochs):
            losses = []
            for step, (rows, view) in enumerate(batches(), epoch * each):
                loss = loss_of(rows, view, epoch / max(1, schedule.epochs - 1))
                share = min(1, (step + 1) / max(1, warm_up * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
                optimiser.step(loss, share * schedule.learning_rate)
                losses.append(loss.detach())
                bar.update()
            history.append(float(torch.stack(losses).mean()))
            if not math.isfinite(history[-1]):
                raise TraitshotError(f"{title} diverged in epoch {epoch + 1}. Lower its learning_rate.")
            checkpoint.save_if_due(history)
    checkpoint.discard()
    return history
