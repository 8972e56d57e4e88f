"""From prototypes to scores, and from the scores of many episodes to one figure."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.metrics import Z95
from traitshot.data.episodes import Episodes, Tasks, draw_fitting
from traitshot.data.support import Support

VALIDATION_IMAGES = 100
VALIDATION_EPISODES = 1000
VALIDATION_WAYS = 5


def cosine_scores(queries: Tensor, prototypes: Tensor) -> Tensor:
    """The cosines whose softmax at temperature τ is ECER-FSL Eq. 10.

    queries: (..., queries, dim), prototypes: (..., ways, dim). Returns (..., queries, ways), always in fp32.
    """
    with torch.autocast(queries.device.type, enabled=False):
        return F.normalize(queries.float(), dim=-1) @ F.normalize(prototypes.float(), dim=-1).mT


def nearest(embeddings: Tensor, prototypes: Tensor, tasks: Tasks) -> Tensor:
    """Each query's nearest of (episodes, ways, dim) prototypes, as (episodes, queries)."""
    parts = zip(tasks.queries.split(100), prototypes.split(100), strict=True)
    return torch.cat([cosine_scores(embeddings[rows], own).argmax(-1) for rows, own in parts]).cpu()


def prototype_predictions(embeddings: Tensor, tasks: Tasks) -> Tensor:
    """The baseline without semantics: a class's prototype is the mean of its support images."""
    return nearest(embeddings, embeddings[tasks.support].mean(2), tasks)


def episode_accuracy(predicted: Tensor, answers: Tensor) -> dict[str, float]:
    """The mean `accuracy` over episodes in percent, and half the width of its 95% interval."""
    each = 100 * (predicted == answers).double().mean(1)
    return {"accuracy": round(float(each.mean()), 2), "ci95": round(Z95 * float(each.std()) / len(each) ** 0.5, 2)}


def thinned(images: Support) -> Support:
    """The first images of each class, which are enough to validate on."""
    return images.subset(images.ranks() < VALIDATION_IMAGES)


def validation_episodes(labels: Tensor) -> Episodes:
    """The same in every epoch and every run."""
    return draw_fitting(labels, VALIDATION_EPISODES, VALIDATION_WAYS, torch.Generator().manual_seed(0))
