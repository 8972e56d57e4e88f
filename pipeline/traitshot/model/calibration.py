"""Confidence and "none of these", learned from support photos that a fit has not seen."""

from collections.abc import Callable
from dataclasses import replace

import torch
from pydantic import BaseModel
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.metrics import interval
from traitshot.data.support import Support
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.task import Task
from traitshot.methods.tuning import fit_temperature

FALSE_ALARMS = 0.05
FEWEST_FOR_ESTIMATE = 10
PHOTOS_FOR_SCALE = 256

# When the support photos are nearly alike, a slight difference must not make a photo unknown.
LEAST_SPREADS = (0.1, 0.01)  # of the usual best score, and in cosine
LEAST_GAP = 2.0


class Estimate(BaseModel):
    """Accuracy in percent on held-out `photos` of so many `classes`, each of which counts the same."""

    accuracy: float
    ci95: float
    photos: int
    classes: int


class Calibration(BaseModel):
    """A photo whose familiarity is under `unknown_below` is of no known class.

    Familiarity is the sum of a photo's two `ood_scores`, each divided by its entry in `spreads`.
    """

    inverse_temperature: float = 1.0
    spreads: tuple[float, float] = (1.0, 1.0)
    unknown_below: float | None = None
    estimate: Estimate | None = None

    def probabilities(self, scores: Tensor) -> Tensor:
        return (self.inverse_temperature * scores).softmax(-1)

    def familiarity(self, ood_scores: Tensor) -> Tensor:
        return (ood_scores / torch.tensor(self.spreads)).sum(1)


def joint_prototypes(support: Support) -> Tensor:
    """The direction of each class's plain views, as (classes, joint dim)."""
    return F.normalize(support.class_means(joint_embedding(support.features)[:, 0]), dim=-1)


def ood_scores(scores: Tensor, features: Features, prototypes: Tensor) -> Tensor:
    """The best score's lead over the mean, and the cosine with the nearest class's mean, as (images, 2).

    Scores only compare the known classes with each other, which tells little when there are few.
    """
    return torch.stack([_best(scores), (joint_embedding(features) @ prototypes.T).amax(1)], 1)


def calibrate(head: Head, fit: Callable[[Task], Head], task: Task) -> Calibration:
    """Repeat the whole fit that gave `head`, its tuning included, without each fold, and judge it on that fold."""
    support = task.support
    if not len(support):
        return Calibration()
    folds, scale = [], _scale_of(head, support)
    for part, rows in support.folds():
        own, queries = fit(replace(task, support=part)), support.plain(rows)
        scores = own.scores(queries) * scale / _scale_of(own, part)
        folds.append((scores, ood_scores(scores, queries, joint_prototypes(part)), support.labels[rows]))
    if not folds:
        return Calibration()
    scores, held_out, labels = (torch.cat(column) for column in zip(*folds, strict=True))
    least = torch.tensor([LEAST_SPREADS[0] * scale, LEAST_SPREADS[1]])
    calibration = Calibration(spreads=tuple(held_out.std(0).maximum(least).tolist()))
    familiarity = calibration.familiarity(held_out)
    calibration.unknown_below = float(min(familiarity.quantile(FALSE_ALARMS), familiarity.median() - LEAST_GAP))
    if len(labels) >= FEWEST_FOR_ESTIMATE and len(labels.unique()) > 1:
        calibration.estimate = _estimate(scores.argmax(1) == labels, labels)
        calibration.inverse_temperature = fit_temperature(scores, labels)[0]
    return calibration


def _estimate(right: Tensor, labels: Tensor) -> Estimate:
    weights = 1 / labels.bincount()[labels]
    accuracy = round(100 * float(weights[right].sum() / weights.sum()), 2)
    worth = float(weights.sum() ** 2 / weights.square().sum())  # in photos: a small class makes the mean unsure
    return Estimate(accuracy=accuracy, ci95=interval(accuracy, worth), photos=len(labels), classes=len(labels.unique()))


def _scale_of(head: Head, support: Support) -> float:
    """The usual best score on the head's own photos. Tuning moves it, so each fold is brought to the same one."""
    rows = torch.arange(0, len(support), 1 + len(support) // PHOTOS_FOR_SCALE)
    return float(_best(head.scores(support.plain(rows))).mean().clamp_min(1e-6))


def _best(scores: Tensor) -> Tensor:
    return scores.amax(1) - scores.mean(1)
