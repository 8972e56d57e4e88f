"""Confidence and "none of these", learned from support photos that a fit has not seen."""

from collections.abc import Callable

import torch
from pydantic import BaseModel
from torch import Tensor

from traitshot.encoders.tower import Features
from traitshot.heads.base import Head, fit_temperature, joint_embedding, joint_prototypes
from traitshot.support import Support

FALSE_ALARMS = 0.05
FEWEST_FOR_ESTIMATE = 10


class Estimate(BaseModel):
    """Accuracy in percent on `photos` held-out photos, with every class counting the same."""

    accuracy: float
    photos: int


class Calibration(BaseModel):
    """`factor` turns scores into logits. A photo whose familiarity is under `unknown_below` is of no known class.

    Familiarity is the sum of a photo's two `signs`, each divided by its entry in `spreads`.
    """

    factor: float = 1.0
    spreads: tuple[float, float] = (1.0, 1.0)
    unknown_below: float | None = None
    estimate: Estimate | None = None

    def probabilities(self, scores: Tensor) -> Tensor:
        return (self.factor * scores).softmax(-1)

    def familiarity(self, signs: Tensor) -> Tensor:
        return (signs / torch.tensor(self.spreads)).sum(1)


def signs(scores: Tensor, features: Features, prototypes: Tensor) -> Tensor:
    """The best score, and the cosine with the nearest class's mean, as (images, 2).

    Scores only compare the known classes with each other, which tells little when there are few.
    """
    return torch.stack([scores.amax(1), (joint_embedding(features) @ prototypes.T).amax(1)], 1)


def calibrate(fit: Callable[[Support], Head], support: Support) -> Calibration:
    """Repeat the whole fit, its tuning included, without each fold, and judge it on that fold."""
    folds = []
    for part, rows in support.folds():
        scores = fit(part).scores(queries := support.plain(rows))
        folds.append((scores, signs(scores, queries, joint_prototypes(part)), support.labels[rows]))
    if not folds:
        return Calibration()
    scores, held_out, labels = (torch.cat(column) for column in zip(*folds, strict=True))
    calibration = Calibration(spreads=held_out.std(0).clamp_min(1e-4).tolist())
    calibration.unknown_below = float(calibration.familiarity(held_out).quantile(FALSE_ALARMS))
    if len(labels) >= FEWEST_FOR_ESTIMATE:
        weights = 1 / labels.bincount()[labels]
        accuracy = 100 * float(weights[scores.argmax(1) == labels].sum() / weights.sum())
        calibration.estimate = Estimate(accuracy=round(accuracy, 2), photos=len(labels))
        calibration.factor = fit_temperature(scores, labels)[0]
    return calibration
