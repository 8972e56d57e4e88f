"""From a head and a pool of unlabelled photos to a better head."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.composition import CONSTANTS, Constants, Hyperparameters, PoolStatistics
from traitshot.methods.unlabelled.head import PooledHead
from traitshot.methods.unlabelled.soft_labels import soft_labels
from traitshot.methods.unlabelled.space import Space

OFFSET = 0.2  # a constant feature, which lets the regression shift a whole class
MOST_COMPONENTS = 1024
SETTLED = (0.62, 0.72)
"""The soft labels' mean confidence, from 0 at chance to 1, between which a pool goes from no say to its full say."""


class PoolFit(NamedTuple):
    """The pool's soft `labels` and their `sample_weight`, and the linear term on the components that they teach."""

    labels: Tensor
    sample_weight: Tensor
    weight: Tensor
    bias: Tensor


def learn_from_pool(head: Head, task: Task) -> Head:
    """Without a pool, `head` itself."""
    if not task.unlabelled:
        return head
    space = space_of(task)
    learned = learn(PoolStatistics.of(head, task, space))
    best = learned.labels.max(1)
    pool = space.state | {"weight": learned.weight @ space.components, "bias": learned.bias}
    pool |= {"classes": best.indices.int(), "confidence": best.values, "sample_weight": learned.sample_weight}
    return PooledHead.of(head, pool)


def space_of(task: Task) -> Space:
    """It needs no label, so the folds of a cross-validation share it."""
    assert task.unlabelled
    dim = min(max(256, 4 * task.support.classes), MOST_COMPONENTS)
    if (key := (Space, dim, *task.unlabelled.values())) not in task.shared:  # tensors hash by identity
        task.shared[key] = Space(task.unlabelled, dim)
    return task.shared[key]


def learn(pool: PoolStatistics, constants: Constants = CONSTANTS) -> PoolFit:
    """Ridge regression on the soft labels and the true ones, under weights that make the classes count the same.

    It fades outside the span of the pool, where the head keeps its say, and counts less the less even the pool is.
    Labels that do not settle show that the pool's clusters are not the classes, so the labelled photos decide.
    """
    hyper, support = Hyperparameters(pool, constants), pool.support
    labels, inlier = soft_labels(pool, hyper), hyper.inlier

    sizes = inlier @ labels + support.counts + 0.5
    log_sizes = (sizes * sizes.sum() / sizes.square().sum()).log()  # over the size of a usual photo's class
    lift = (-log_sizes).exp()
    sample_weight = torch.cat([inlier * (labels @ lift), lift[support.labels]])
    targets = torch.cat([labels - hyper("overlap") * pool.scores / 10, torch.eye(support.classes)[support.labels]])
    points = F.pad(pool.points, (0, 1), value=OFFSET)
    weighted = points.T * sample_weight
    ridge = hyper("ridge").exp() * torch.eye(points.shape[1])
    solution = torch.linalg.solve(weighted @ points + ridge, weighted @ (targets - targets.mean(1, keepdim=True)))

    settled = (support.classes * inlier @ labels.amax(1) / inlier.sum() - 1) / (support.classes - 1)
    say = ((settled - SETTLED[0]) / (SETTLED[1] - SETTLED[0])).clamp(float(hyper.covariates["bare"]), 1)
    solution = say * hyper("gain").exp() * solution
    bias = OFFSET * solution[-1] + say * hyper("bias") * log_sizes
    return PoolFit(labels, inlier, solution[:-1].T, bias - bias.mean())
