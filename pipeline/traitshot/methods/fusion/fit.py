"""Fitting a fusion head."""

from dataclasses import replace

import torch
from torch import Tensor

from traitshot.core.console import logger
from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.data.support import Support
from traitshot.methods.fusion.head import FusionHead, directions_of, joined, kernel
from traitshot.methods.fusion.ridge import default_hyperparameters, factorise, targets, tune
from traitshot.methods.fusion.text_prior import text_prior
from traitshot.methods.task import Task

VARIANCE_FLOOR = 0.1
TUNING_PHOTOS = 1600
TUNING_SHOTS = 64
ROWS_AT_ONCE = 2048


def fit_fusion(task: Task) -> FusionHead:
    """Only the plain views are used: random crops were measured to add nothing."""
    kept = _at_most(task.support, task.settings.fusion.max_photos)
    support = task.support.subset(kept)
    features = support.plain(torch.arange(len(support)))
    state = {name: value for layer in features for name, value in _standardiser(layer, features, support).items()}
    directions = directions_of(features, state)
    words, logits = text_prior(replace(task, support=support))

    rows, classes = _tuning_sample(support)
    sample = Support({}, torch.searchsorted(classes, support.labels[rows]))
    cosines = torch.stack([layer[rows] @ layer[rows].T for layer in directions], -1)
    hyperparameters = tune(
        default_hyperparameters(sorted(features), support), cosines, logits[rows][:, classes], sample
    )

    shares, sharpness = hyperparameters.layers.softmax(0), hyperparameters.sharpness.exp()
    centres = joined(directions, shares).half().float()
    gram = torch.empty(len(support), len(support))
    for part, block in zip(centres.split(ROWS_AT_ONCE), gram.split(ROWS_AT_ONCE), strict=True):
        block.copy_(kernel(dots(part, centres), sharpness))
    factor = factorise(gram, support, hyperparameters)
    del gram, block
    return FusionHead(
        {
            **state,
            **words.scaled(hyperparameters.text.exp()).state,
            "rows": kept,
            "photos": torch.tensor(len(task.support)),
            "shares": shares,
            "sharpness": sharpness,
            "centres": centres.half(),
            "coefficients": torch.cholesky_solve(targets(logits, support, hyperparameters), factor),
        }
    )


def _standardiser(layer: str, features: Features, support: Support) -> dict[str, Tensor]:
    values = features[layer].float()
    mean = support.class_means(values).mean(0)
    variance = support.class_means((values - mean).square()).mean(0)
    floor = (VARIANCE_FLOOR * variance.mean()).clamp_min(1e-12)
    return {f"mean.{layer}": mean, f"scale.{layer}": (variance + floor).rsqrt()}


def _tuning_sample(support: Support) -> tuple[Tensor, Tensor]:
    """Rows and their classes. Past the limit, whole classes are dropped, which keeps the number of shots."""
    classes = torch.randperm(support.classes, generator=torch.Generator().manual_seed(0))
    classes = classes[support.counts.clamp_max(TUNING_SHOTS)[classes].cumsum(0) <= TUNING_PHOTOS].sort().values
    return (torch.isin(support.labels, classes) & (support.ranks() < TUNING_SHOTS)).nonzero()[:, 0], classes


def _at_most(support: Support, photos: int) -> Tensor:
    """The solve is cubic in the photos, so past the limit the largest classes are cut."""
    if len(support) <= max(photos, support.classes):
        return torch.arange(len(support))
    logger.info(f"Fusion learns from {max(photos, support.classes)} of {len(support)} photos (fusion.max_photos).")
    return support.ranks().argsort(stable=True)[: max(photos, support.classes)].sort().values
