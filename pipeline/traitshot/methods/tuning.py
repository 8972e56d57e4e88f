"""Choosing a hyperparameter by cross-validation on the support set."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.head import Head

ENOUGH_CLASSES = 250

Setting = TypeVar("Setting")
Fit = Callable[[Support, Sequence[Setting]], Sequence[Head]]
"""Fits a head for each of many settings at once, so that it can share their work."""


def fit_temperature(scores: Tensor, labels: Tensor) -> tuple[float, float]:
    """The inverse temperature that makes held-out scores most likely, and the cross-entropy that it leaves.

    Classes count equally. One imagined mistake keeps the factor finite when every answer is right.
    """
    weight = 1 / labels.bincount()[labels]
    weight, doubt = weight / weight.sum(), 1 / (len(labels) + 1)
    scores = scores.double() - scores.mean(1, keepdim=True)
    # The loss is convex in the factor, so bisection on its slope finds the minimum.
    target = (1 - doubt) * scores[torch.arange(len(labels)), labels]
    low, high = -8.0, 8.0
    for _ in range(20):
        factor = torch.tensor(middle := (low + high) / 2).exp().item()
        slope = weight.double() @ (((factor * scores).softmax(1) * scores).sum(1) - target)
        low, high = (low, middle) if slope > 0 else (middle, high)
    losses = F.cross_entropy(factor * scores, labels, reduction="none", label_smoothing=doubt)
    return factor, float(weight.double() @ losses)


def tuned(fit: Fit[Setting], grid: Sequence[Setting], default: Setting, support: Support) -> Head:
    """Fit with the setting that cross-validates best on the support set, or at one shot with the default."""
    return fit(support, [best_setting(fit, grid, default, support)])[0]


def best_setting(fit: Fit[Setting], grid: Sequence[Setting], default: Setting, support: Support) -> Setting:
    scores, labels = [], []
    for part, rows in support.folds():
        scores.append(torch.stack([head.scores(support.plain(rows)) for head in fit(part, grid)]))
        labels.append(support.labels[rows])
    if not scores:
        return default
    losses = [fit_temperature(own, torch.cat(labels))[1] for own in torch.cat(scores, 1)]
    return grid[losses.index(min(losses))]


def thinned(support: Support) -> tuple[Support, slice]:
    """Evenly spaced classes that are enough to tune a slow method on, numbered anew, and which ones they are."""
    step = math.ceil(support.classes / ENOUGH_CLASSES)
    part = support.subset(support.labels % step == 0)
    return replace(part, labels=part.labels // step, ways=math.ceil(support.classes / step)), slice(None, None, step)
