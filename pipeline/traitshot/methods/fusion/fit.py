"""Fitting a fusion head."""

from dataclasses import replace

import torch
from torch import Tensor

from traitshot.core.console import logger
from traitshot.core.products import dots
from traitshot.data.support import Support
from traitshot.methods.fusion.head import FusionHead, kernel
from traitshot.methods.fusion.hyperparameters import CONSTANTS, Constants, default_hyperparameters
from traitshot.methods.fusion.ridge import factorise, targets, tune, unseen_bias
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

    rows, classes = _tuning_sample(support)
    sample = Support({}, torch.searchsorted(classes, support.labels[rows]), groups=support.group_of[rows])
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
            "bias": unseen_bias(support, hyper),
        }
    )


def _gram(centres: Tensor, sharpness: Tensor) -> Tensor:
    gram = torch.empty(len(centres), len(centres))
    for part, block in zip(centres.split(ROWS_AT_ONCE), gram.split(ROWS_AT_ONCE), strict=True):
        block.copy_(kernel(dots(part, centres), sharpness))
    return gram


def _tuning_sample(support: Support) -> tuple[Tensor, Tensor]:
    """Rows and their classes. Past the limit, whole classes are dropped, which keeps the number of shots."""
    classes = torch.randperm(support.classes, generator=torch.Generator().manual_seed(0))
    sizes = support.counts.clamp_max(TUNING_SHOTS)[classes]
    classes = classes[(sizes.cumsum(0) <= TUNING_PHOTOS) & (sizes > 0)].sort().values
    return (torch.isin(support.labels, classes) & (support.ranks() < TUNING_SHOTS)).nonzero()[:, 0], classes


def _at_most(support: Support, photos: int) -> Tensor:
    """The rows to learn from. The solve is cubic in the photos, so past the limit the largest classes are cut."""
    if len(support) > (most := max(photos, support.classes)):
        logger.info(f"Fusion learns from {most} of {len(support)} photos (fusion.max_photos).")
    return support.ranks().argsort(stable=True)[:most].sort().values
