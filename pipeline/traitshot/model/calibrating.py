"""Confidence, the estimate of accuracy and "none of these", learned from photos that a fit has not seen."""

from collections.abc import Callable

import torch
from torch import Tensor

from traitshot.core.metrics import interval
from traitshot.data.support import FOLDS, Support
from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.model.calibration import Calibration, Estimate, OperatingPoint, ood_scores
from traitshot.model.held_out import FEWEST_FOR_ESTIMATE, HeldOut, hold_out, prototypes_of
from traitshot.model.operating_point import operating_point, promised_rates, require_photos
from traitshot.model.piles import Pile
from traitshot.model.temperature import PRIORS, covariates, doubt_of, inverse_temperature, usual_lead

FALSE_ALARMS = 0.05
GAIN_PER_CHANGE = 0.6
"""The points that twice the labels add, for each point of answers that change. benchmarks/suggestions.py gives it."""

# When the support photos are nearly alike, a slight difference must not make a photo unknown.
LEAST_SPREADS = (0.1, 0.01)  # of the usual best score, and in cosine
LEAST_GAP = 2.0


def calibrate(
    head: Head, fit: Callable[[Task], Head], task: Task, pile: Pile | None = None, suggested: Tensor | None = None
) -> Calibration:
    """`fit` is what gave `head`. A support set that was `suggested` from a `pile` is judged by that pile."""
    held_out, prior = hold_out(head, fit, task, pile and pile.features), PRIORS[head.prior]
    known, doubt = covariates(head, task, pile.chosen if pile else 0), doubt_of(task)
    factor = inverse_temperature(prior, known, held_out.trials if held_out else None, doubt)
    calibration = Calibration(inverse_temperature=float(factor), doubt=doubt)
    if task.settings.miss_at_most:
        assert held_out
        # Each fold's scores get the factor that is due to a head with so many photos.
        scales = ((held_out.covariates - known) @ prior[1:]).exp()
        probabilities = calibration.probabilities(scales[:, None] * held_out.scores)
        calibration.operating_points = _operating_points(probabilities, held_out, task, suggested)
    samples = [held_out.ood_scores] if held_out else []
    if pile:
        scores = head.scores(pile.features)
        samples.append(ood_scores(scores, pile.features, prototypes_of(head, task.support)))
        calibration.estimate = _expected(calibration.probabilities(scores), held_out, task)
    elif held_out:
        calibration.estimate = _counted(held_out, task)
    if samples:
        least = torch.tensor([LEAST_SPREADS[0] * usual_lead(head, task), LEAST_SPREADS[1]])
        calibration.spreads = tuple(samples[-1].std(0).maximum(least).tolist())
        # Hard photos among the chosen and outliers in the pile both lower a threshold, so the higher one holds.
        calibration.unknown_below = max(unknown_below(calibration.familiarity(sample)) for sample in samples)
    return calibration


def unknown_below(familiarity: Tensor) -> float:
    """A new photo falls under the k-th lowest of n in k of n + 1 cases, which the plain quantile overlooks."""
    level = max(0, FALSE_ALARMS * (len(familiarity) + 1) - 1) / max(1, len(familiarity) - 1)
    return float(min(familiarity.quantile(level), familiarity.median() - LEAST_GAP))


def _counted(held_out: HeldOut, task: Task) -> Estimate | None:
    labels, weights = held_out.labels[~held_out.stand_in], held_out.weights
    if len(labels) < FEWEST_FOR_ESTIMATE or len(labels.unique()) < 2:
        return None
    accuracy = round(100 * float(weights[held_out.scores.argmax(1) == held_out.labels].sum() / weights.sum()), 2)
    classes = len(labels.unique()) + int((task.support.counts == 0).sum())
    return Estimate(
        accuracy=accuracy,
        ci95=interval(accuracy, float(weights.sum())),
        photos=len(labels),
        groups=len(task.support.group_of[held_out.rows[~held_out.stand_in]].unique()),
        classes=classes,
    )


def _expected(probabilities: Tensor, held_out: HeldOut | None, task: Task) -> Estimate:
    """The mean confidence on the pile. Only the labelled photos bear it out, so their groups set its margin."""
    support, accuracy = task.support, round(100 * float(probabilities.amax(1).mean()), 2)
    groups = len(support.group_of.unique())
    return Estimate(
        accuracy=accuracy,
        ci95=interval(accuracy, groups),
        photos=len(support),
        groups=groups,
        classes=support.classes,
        pile=len(probabilities),
        gain=_gain(probabilities, held_out.pile_answers, support) if held_out and held_out.pile_answers else None,
    )


def _gain(probabilities: Tensor, fold_answers: list[Tensor], support: Support) -> float:
    """What more labels would add, judged by how many of the pile's answers change when the folds leave some out.

    A class's only group is in no fold. If it were in one, that fold would change all the answers of its class.
    """
    answers = probabilities.argmax(1)
    changed = (torch.stack(fold_answers) != answers).float().mean()
    changed += (support.group_counts[answers] < 2).float().mean() / FOLDS
    return round(100 * GAIN_PER_CHANGE * float(changed), 1)


def _operating_points(
    probabilities: Tensor, held_out: HeldOut, task: Task, suggested: Tensor | None
) -> list[OperatingPoint]:
    assert task.traits
    labels, points = task.traits.classes["label"].tolist(), []
    fair = ~held_out.stand_in if suggested is None else ~held_out.stand_in & ~suggested[held_out.rows]
    photos = Support({}, held_out.labels[fair], ways=len(labels), groups=task.support.group_of[held_out.rows[fair]])
    for number, rate in promised_rates(task.settings.miss_rates, labels).items():
        require_photos(labels[number], rate, int(photos.group_counts[number]))
        points.append(operating_point(number, rate, probabilities[fair], photos))
    return points
