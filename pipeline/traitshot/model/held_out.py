"""Cross-validation of a whole fit, its tuning and its pool included."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features, among
from traitshot.core.metrics import effective_size
from traitshot.data.support import ENOUGH_HELD_OUT, Support
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.task import Task
from traitshot.model.calibration import ood_scores
from traitshot.model.temperature import Trials, covariates, usual_lead

POOL_IN_A_FOLD = 5000
STAND_INS_PER_CLASS = 16
FEWEST_FOR_ESTIMATE = 10


class HeldOut(NamedTuple):
    """What the folds' heads made of the support set's `rows` that they had not seen.

    Under `weights` every class counts the same, and so does each of its groups. They sum to the number of independent
    photos that these are worth. A `stand_in` photo's whole class was left out, in the place of a class that has no
    photos. `pile_answers` has each fold's answers on a pile, if one was given.
    """

    rows: Tensor
    scores: Tensor
    ood_scores: Tensor
    labels: Tensor
    covariates: Tensor
    stand_in: Tensor
    weights: Tensor
    pile_answers: list[Tensor]

    @property
    def trials(self) -> Trials:
        return Trials.of(self.scores, self.labels, self.weights, self.covariates)


def hold_out(head: Head, fit: Callable[[Task], Head], task: Task, pile: Features | None = None) -> HeldOut | None:
    """Repeat the fit that gave `head` without each fold, and judge it on that fold. None if no class has two groups."""
    support, scale, folds, answers = task.support, usual_lead(head, task), [], []
    task = _with_pool_for_folds(task)
    for part, rows in _folds(support, math.inf if task.settings.miss_at_most else ENOUGH_HELD_OUT):
        own = fit(fold := fold_task(task, part, rows))
        scores, labels = own.scores(queries := support.plain(rows)), support.labels[rows]
        # Tuning moves the scale of the scores, so each fold's leads are brought to that of the head.
        ood = ood_scores(scores * scale / usual_lead(own, fold), queries, prototypes_of(own, part))
        stand_in = part.counts[labels] == 0
        folds.append((rows, scores, ood, labels, covariates(own, fold).expand(len(rows), -1), stand_in))
        if pile and not stand_in.any():
            answers.append(own.scores(pile).argmax(1))
    if not folds:
        return None
    rows, scores, ood, labels, known, stand_in = (torch.cat(column) for column in zip(*folds, strict=True))
    judged = Support({}, 2 * labels + stand_in, groups=support.group_of[rows])
    stand_for = (support.counts == 0).sum() / max(1, len(labels[stand_in].unique()))
    weights = torch.where(stand_in, stand_for, 1) * judged.worth
    size = effective_size(weights.numpy(), (2 * judged.group_of + stand_in).numpy())
    return HeldOut(rows, scores, ood, labels, known, stand_in, weights * size / weights.sum(), answers)


def fold_task(task: Task, part: Support, rows: Tensor) -> Task:
    """The task on `part` of its photos, without the traits that a vision model wrote from the held-out `rows`."""
    hashes = task.pixel_hashes
    traits = task.traits.blind_to(hashes[row] for row in rows) if task.traits and hashes else task.traits
    return replace(task, support=part, traits=traits)


def prototypes_of(head: Head, support: Support) -> Tensor:
    """The direction of each class's plain views, or zeros. A cascade's use the backbone, which sees every photo."""
    support = support.pairs()
    features = among(support.features, ["embedding"]) if head.cascades else support.features
    return F.normalize(support.class_means(joint_embedding(features)[:, 0]), dim=-1)


def _with_pool_for_folds(task: Task) -> Task:
    """A held-out photo must have no relative in the pool, and a sample of a large pool is enough."""
    if not (pool := task.unlabelled):
        return task
    count = len(pool["embedding"])
    rows = torch.arange(count) if task.pool_related is None else (~task.pool_related).nonzero()[:, 0]
    rows = rows[:: 1 + max(0, len(rows) - 1) // POOL_IN_A_FOLD]
    if len(rows) == count:
        return task
    return replace(task, unlabelled={name: value[rows] for name, value in pool.items()} if len(rows) else None)


def _folds(support: Support, enough: float) -> Iterator[tuple[Support, Tensor]]:
    """The support set's folds and, if some classes have no photos, one in which as many more lose theirs."""
    yield from support.folds(enough)
    photographed = support.counts.nonzero()[:, 0]
    count = min(support.classes - len(photographed), len(photographed) // 2)
    if count and support.group_counts.max() > 1:
        left_out = torch.isin(support.labels, photographed[:: len(photographed) // count][:count])
        yield support.subset(~left_out), (left_out & (support.ranks() < STAND_INS_PER_CLASS)).nonzero()[:, 0]
