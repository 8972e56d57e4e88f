"""Confidence and "none of these", learned from support photos that a fit has not seen."""

from collections.abc import Callable

import torch
from pydantic import BaseModel
from torch import Tensor

from traitshot.heads.base import Head, fit_temperature
from traitshot.support import Support

FALSE_ALARMS = 0.05
FEWEST_FOR_ESTIMATE = 10


class Estimate(BaseModel):
    """Accuracy in percent on `photos` held-out photos, with every class counting the same."""

    accuracy: float
    photos: int


class Calibration(BaseModel):
    """`factor` turns scores into logits. A photo whose best score is under `familiar` is of no known class."""

    factor: float = 1.0
    familiar: float | None = None
    estimate: Estimate | None = None

    def probabilities(self, scores: Tensor) -> Tensor:
        return (self.factor * scores).softmax(-1)


def calibrate(fit: Callable[[Support], Head], support: Support) -> Calibration:
    """Repeat the whole fit, its tuning included, without each fold, and judge it on that fold."""
    folds = [(fit(part).scores(support.plain(rows)), support.labels[rows]) for part, rows in support.folds()]
    if not folds:
        return Calibration()
    scores, labels = (torch.cat(column) for column in zip(*folds, strict=True))
    familiar = float(scores.amax(1).quantile(FALSE_ALARMS))
    if len(labels) < FEWEST_FOR_ESTIMATE:
        return Calibration(familiar=familiar)
    weights = 1 / labels.bincount()[labels]
    accuracy = 100 * float(weights[scores.argmax(1) == labels].sum() / weights.sum())
    estimate = Estimate(accuracy=round(accuracy, 2), photos=len(labels))
    return Calibration(factor=fit_temperature(scores, labels)[0], familiar=familiar, estimate=estimate)
