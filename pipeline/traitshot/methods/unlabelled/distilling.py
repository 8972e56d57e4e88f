"""Passing what a pool has taught the full head on to the head that reads the backbone alone."""

import torch

from traitshot.core.features import among
from traitshot.core.products import dots
from traitshot.encoders.inputs import VECTORS
from traitshot.methods.head import Head
from traitshot.methods.layers import embedded
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.fit import OFFSET
from traitshot.methods.unlabelled.head import PooledHead
from traitshot.methods.unlabelled.space import SAMPLE, scaling_of

RIDGE = 0.1
POOLED_MARGIN = 4.5
"""A pool widens the leads, so the first head needs a larger one than plain fusion's before its answer stands."""


def distilled(student: Head, teacher: Head, task: Task) -> PooledHead:
    """`student` plus a ridge regression, on the backbone's layers, of what its scores lack of `teacher`'s on the pool.

    The two heads' scores then have one scale, so one temperature serves both. The support photos take part too, or a
    photo of a class that the pool lacks would be drawn to the classes that it has.
    """
    assert task.unlabelled
    pooled, labelled = _sample(len(task.unlabelled["embedding"])), task.support.plain(_sample(len(task.support)))
    photos = {name: torch.cat([value[pooled], labelled[name]]) for name, value in task.unlabelled.items()}
    gaps = teacher.scores(photos) - student.scores(photos)
    pool = scaling_of(among(photos, VECTORS))
    points = embedded(photos, pool)
    gram = dots(points, points) + OFFSET**2 + RIDGE * torch.eye(len(points))
    coefficients = torch.cholesky_solve(gaps - gaps.mean(1, keepdim=True), torch.linalg.cholesky(gram))
    pool |= {"weight": coefficients.T @ points, "bias": OFFSET**2 * coefficients.sum(0)}
    return PooledHead.of(student, pool)


def _sample(count: int) -> torch.Tensor:
    return torch.arange(0, count, 1 + count // SAMPLE)
