"""From a head and a pool of unlabelled photos to a better head."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.head import PooledHead
from traitshot.methods.unlabelled.soft_labels import soft_labels
from traitshot.methods.unlabelled.space import Space
from traitshot.methods.unlabelled.survey import CONSTANTS, Constants, Survey, census_of

OFFSET = 0.2  # a constant feature, which lets the regression shift a whole class
MOST_COMPONENTS = 1024


class Lesson(NamedTuple):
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
    lesson = learn(Survey.of(head, task, space))
    best = lesson.labels.max(1)
    pool = space.state | {"weight": lesson.weight @ space.components, "bias": lesson.bias}
    pool |= {"classes": best.indices.int(), "confidence": best.values, "sample_weight": lesson.sample_weight}
    return PooledHead.of(head, pool)


def space_of(task: Task) -> Space:
    """It needs no label, so the folds of a cross-validation share it."""
    assert task.unlabelled
    dim = min(max(256, 4 * task.support.classes), MOST_COMPONENTS)
    if (key := (Space, dim, *task.unlabelled.values())) not in task.shared:  # tensors hash by identity
        task.shared[key] = Space(task.unlabelled, dim)
    return task.shared[key]


def learn(survey: Survey, constants: Constants = CONSTANTS) -> Lesson:
    """Ridge regression on the soft labels and the true ones, under weights that make the classes count the same.

    It fades outside the span of the pool, where the head keeps its say, and counts less the less even the pool is.
    """
    covariates, support = survey.covariates(), survey.support
    hyper = {name: coefficients @ covariates for name, coefficients in constants.items()}
    census = census_of(survey, hyper)
    labels = soft_labels(survey, census, hyper)

    sizes = census.known @ labels + support.counts + 0.5
    log_sizes = (sizes * sizes.sum() / sizes.square().sum()).log()  # over the size of a usual photo's class
    lift = (-log_sizes).exp()
    sample_weight = torch.cat([census.known * (labels @ lift), lift[support.labels]])
    targets = torch.cat(
        [labels - hyper["fit.overlap"] * survey.scores / 10, torch.eye(support.classes)[support.labels]]
    )
    points = F.pad(survey.points, (0, 1), value=OFFSET)
    weighted = points.T * sample_weight
    ridge = hyper["fit.ridge"].exp() * torch.eye(points.shape[1])
    solution = torch.linalg.solve(weighted @ points + ridge, weighted @ (targets - targets.mean(1, keepdim=True)))

    solution = (
        solution * (hyper["gain"] + hyper["gain.evenness"] * census.evenness + hyper["gain.size"] * log_sizes).exp()
    )
    bias = OFFSET * solution[-1] + hyper["bias.size"] * log_sizes + hyper["bias.expected"] * census.log_sizes
    return Lesson(labels, census.known, solution[:-1].T, bias - bias.mean())
