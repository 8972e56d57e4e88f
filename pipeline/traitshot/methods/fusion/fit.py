"""Fitting a fusion head."""

from dataclasses import replace

import torch
from torch import Tensor

from traitshot.core.console import logger
from traitshot.core.products import dots
from traitshot.data.support import Support
from traitshot.methods.fusion.head import FusionHead, kernel
from traitshot.methods.fusion.hyperparameters import CONSTANTS, Constants, default_hyperparameters
from traitshot.methods.fusion.ridge import bias, factorise, targets, tune
from traitshot.methods.fusion.text_prior import text_prior
from traitshot.methods.layers import directions_of, joined, standardisers
from traitshot.methods.task import Task

TUNING_PHOTOS = 800
TUNING_SHOTS = 64
ROWS_AT_ONCE = 2048


def fit_fusion(task: Task, constants: Constants = CONSTANTS) -> FusionHead:
    """Only the plain views are used, because random crops add nothing."""
    kept, photos = _at_most(task.support, task.settings.fusion.max_photos), len(task.support)
    task = replace(task, support=(support := task.support.subset(kept)))
    plain = support.plain(torch.arange(len(support)))
    state = standardisers(plain, support.balance)
    directions = directions_of(plain, state)
    words, logits = text_prior(task)

    rows, classes, sample = _tuning_sample(replace(support, features={}))
    cosines = torch.stack([dots(layer[rows], layer[rows]) for layer in directions], -1)
    hyper = tune(default_hyperparameters(task, constants), cosines, logits[rows][:, classes], sample)

    shares, sharpness = hyper.layers.softmax(0), hyper.sharpness.exp()
    centres = joined(directions, shares).half().float()
    factor = factorise(_gram(centres, sharpness), support, hyper)
    return FusionHead(
        {
            **state,
            **words.scaled(hyper.text.exp()).state,
            "rows": kept,
            "photos": torch.tensor(photos),
            "shares": shares,
            "sharpness": sharpness,
            "centres": centres.half(),
            "coefficients": torch.cholesky_solve(targets(logits, support, hyper), factor),
            "bias": bias(logits, support, hyper),
        }
    )


def _gram(centres: Tensor, sharpness: Tensor) -> Tensor:
    gram = torch.empty(len(centres), len(centres))
    for part, block in zip(centres.split(ROWS_AT_ONCE), gram.split(ROWS_AT_ONCE), strict=True):
        block.copy_(kernel(dots(part, centres), sharpness))
    return gram


def _tuning_sample(support: Support) -> tuple[Tensor, Tensor, Support]:
    """Rows, their classes and their labels. Past the limit, whole classes go, which keeps the number of shots."""
    if support.multi_label:
        rows = support.ranks().argsort(stable=True)[:TUNING_PHOTOS]
        return rows, torch.arange(support.classes), support.subset(rows)
    classes = torch.randperm(support.classes, generator=torch.Generator().manual_seed(0))
    sizes = support.counts.clamp_max(TUNING_SHOTS)[classes]
    classes = classes[(sizes.cumsum(0) <= TUNING_PHOTOS) & (sizes > 0)].sort().values
    rows = (torch.isin(support.labels, classes) & (support.ranks() < TUNING_SHOTS)).nonzero()[:, 0]
    return rows, classes, Support({}, torch.searchsorted(classes, support.labels[rows]), groups=support.group_of[rows])


def _at_most(support: Support, photos: int) -> Tensor:
    """The rows to learn from. The solve is cubic in the photos, so past the limit the largest classes are cut."""
    if len(support) > (most := max(photos, support.classes)):
        logger.info(f"Fusion learns from {most} of {len(support)} photos (fusion.max_photos).")
    return support.ranks().argsort(stable=True)[:most].sort().values
