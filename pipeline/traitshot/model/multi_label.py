"""Calibration, the estimate and operating points where each class is learned against the rest."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.errors import TraitshotError, some
from traitshot.core.metrics import auroc, effective_size, interval
from traitshot.data.splits import labels_in_use
from traitshot.data.support import ENOUGH_HELD_OUT, Support
from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.model.calibration import Calibration, Estimate
from traitshot.model.held_out import FEWEST_FOR_ESTIMATE, fold_task
from traitshot.model.model import BETWEEN_LABELS
from traitshot.model.operating_point import operating_point, promised_rates, require_photos

SPREAD = 0.4
"""How far held-out photos are expected to move the slope's logarithm, the classes' common offset, and each one's."""

COINCIDENCE = 0.05


def require_label_sets(photos: pd.DataFrame) -> None:
    if (labels := labels_in_use(photos)).empty:
        raise TraitshotError(
            "Words alone cannot tell how many labels a photo has. With multi_label, label some photos."
        )
    if joined := [label for label in labels.unique() if BETWEEN_LABELS.strip() in label]:
        raise TraitshotError(f"A semicolon separates a photo's labels, so the class {some(joined)} needs another name.")


def calibrate_labels(fit: Callable[[Task], Head], task: Task, suggested: Tensor) -> Calibration:
    """By cross-validation of `fit`, whose heads score log-odds. `suggested` photos back no promise."""
    support, rates = task.support, task.settings.miss_rates
    folds = [(torch.zeros(0, dtype=torch.long), torch.zeros(0, support.classes))]
    for part, rows in support.folds(math.inf if rates else ENOUGH_HELD_OUT):
        folds.append((rows, fit(fold_task(task, part, rows)).scores(support.plain(rows))))
    rows, scores = (torch.cat(column) for column in zip(*folds, strict=True))
    held_out = support.subset(rows)
    slope, offsets = platt_scaling(scores, held_out, support.base_log_odds)
    calibration = Calibration(inverse_temperature=slope, offsets=offsets, exclusive=exclusive_classes(support))
    calibration.estimate = _estimate(scores, held_out)

    assert task.traits
    labels, fair = task.traits.classes["label"].tolist(), ~suggested[rows]
    for number, rate in promised_rates(rates, labels, multi_label=True).items():
        photos, chances = (
            _against_rest(held_out.subset(fair), number),
            calibration.probabilities(scores[fair])[:, number],
        )
        require_photos(labels[number], rate, int(photos.group_counts[1]))
        point = operating_point(1, rate, torch.stack([1 - chances, chances], 1), photos)
        calibration.operating_points.append(point.model_copy(update={"number": number}))
    return calibration


def platt_scaling(scores: Tensor, held_out: Support, base_log_odds: Tensor) -> tuple[float, list[float]]:
    """The most probable slope and offsets. As the slope nears 0, each class's probability nears its base rate."""

    def line(shifts: Tensor) -> tuple[Tensor, Tensor]:
        return shifts[0].exp(), (1 - shifts[0].exp()) * base_log_odds + shifts[1] + shifts[2:]

    @torch.enable_grad()
    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        slope, offsets = line((deviations := torch.tensor(values, requires_grad=True)) * SPREAD)
        losses = F.softplus((slope * scores + offsets) * (1 - 2 * held_out.members.int())).sum(1)
        loss = (losses * held_out.shares).sum() + deviations.square().sum() / 2
        return loss.item(), torch.autograd.grad(loss, deviations)[0].numpy()

    best = minimize(loss_and_gradient, np.zeros(2 + held_out.classes), jac=True, method="L-BFGS-B").x
    slope, offsets = line(torch.tensor(best) * SPREAD)
    return float(slope), offsets.tolist()


def exclusive_classes(support: Support) -> list[int]:
    """Those that always stand alone, as "good" does among defects, where the others too seldom do for chance."""
    members, weights = support.members.float(), support.shares
    shared = weights @ (members * (members.sum(1, keepdim=True) > 1))
    totals = weights @ members
    alone = 1 - shared.sum() / (totals.sum() - totals + 1)  # how often a label of any other class stands alone
    return ((shared == 0) & (support.classes * alone**support.group_counts < COINCIDENCE)).nonzero()[:, 0].tolist()


def _estimate(scores: Tensor, held_out: Support) -> Estimate | None:
    """An AUROC from m photos with a class and n without is as steady as an accuracy from 3mn / (m + n)."""
    areas, sizes, guessed = [], [], []
    for number in range(held_out.classes):
        if (area := auroc(scores[:, number].numpy(), held_out.members[:, number].numpy())) is not None:
            counts = _against_rest(held_out, number).group_counts
            areas.append(area)
            sizes.append(float(counts.min()))
            guessed += [number] if area - interval(area, float(3 * counts.prod() / counts.sum())) <= 50 else []
    if len(held_out) < FEWEST_FOR_ESTIMATE or not areas:
        return None
    mean, groups = round(float(np.mean(areas)), 2), held_out.group_of
    return Estimate(
        accuracy=mean,
        ci95=interval(mean, min(sum(sizes), effective_size(np.ones(len(groups)), groups.numpy()))),
        photos=len(held_out),
        groups=len(groups.unique()),
        classes=len(areas),
        multi_label=True,
        guessed=guessed,
    )


def _against_rest(support: Support, number: int) -> Support:
    """The photos with this class, as class 1, and the others, as class 0."""
    return Support({}, support.members[:, number].long(), ways=2, groups=support.group_of)
