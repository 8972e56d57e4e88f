"""Cross-validation of a whole fit, its tuning and its pool included."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.task import Task
from traitshot.model.calibration import ood_scores
from traitshot.model.temperature import Trials, covariates, usual_lead

POOL_IN_A_FOLD = 5000
STAND_INS_PER_CLASS = 16


class HeldOut(NamedTuple):
    """What the folds' heads made of photos that they had not seen. Under `weights`, every class counts the same.

    The weights sum to what the photos are worth, since a small class makes a mean unsure. A `stand_in` photo's whole
    class was left out, in the place of a class that has no photos.
    """

    scores: Tensor
    ood_scores: Tensor
    labels: Tensor
    covariates: Tensor
    stand_in: Tensor
    weights: Tensor

    @property
    def trials(self) -> Trials:
        return Trials.of(self.scores, self.labels, self.weights, self.covariates)


def hold_out(head: Head, fit: Callable[[Task], Head], task: Task) -> HeldOut | None:
    """Repeat the fit that gave `head` without each fold, and judge it on that fold. None if no class has two photos.

    A fold forgets the traits that a vision model wrote from its held-out photos.
    """
    support, hashes, scale, folds = task.support, task.pixel_hashes, usual_lead(head, task), []
    if (pool := task.unlabelled) and (step := -(-len(pool["embedding"]) // POOL_IN_A_FOLD)) > 1:
        task = replace(task, unlabelled={name: value[::step] for name, value in pool.items()})
    for part, rows in _folds(support):
        traits = task.traits.blind_to(hashes[row] for row in rows) if task.traits and hashes else task.traits
        own = fit(fold := replace(task, support=part, traits=traits))
        scores, labels = own.scores(queries := support.plain(rows)), support.labels[rows]
        # Tuning moves the scale of the scores, so each fold's leads are brought to that of the head.
        ood = ood_scores(scores * scale / usual_lead(own, fold), queries, prototypes_of(own, part))
        folds.append((scores, ood, labels, covariates(own, fold).expand(len(rows), -1), part.counts[labels] == 0))
    if not folds:
        return None
    scores, ood, labels, known, stand_in = (torch.cat(column) for column in zip(*folds, strict=True))
    groups = 2 * labels + stand_in
    stand_for = (support.counts == 0).sum() / max(1, len(labels[stand_in].unique()))
    weights = torch.where(stand_in, stand_for, 1) / groups.bincount()[groups]
    return HeldOut(scores, ood, labels, known, stand_in, weights * weights.sum() / weights.square().sum())


def prototypes_of(head: Head, support: Support) -> Tensor:
    """The direction of each class's plain views, or zeros. A cascade's use the backbone, which sees every photo."""
    features = (support.without("extra") if head.cascades else support).features
    return F.normalize(support.class_means(joint_embedding(features)[:, 0]), dim=-1)


def _folds(support: Support) -> Iterator[tuple[Support, Tensor]]:
    """The support set's folds and, if some classes have no photos, one in which as many more lose theirs."""
    yield from support.folds()
    photographed = support.counts.nonzero()[:, 0]
    count = min(support.classes - len(photographed), len(photographed) // 2)
    if count and support.counts.max() > 1:
        left_out = torch.isin(support.labels, photographed[:: len(photographed) // count][:count])
        yield support.subset(~left_out), (left_out & (support.ranks() < STAND_INS_PER_CLASS)).nonzero()[:, 0]
