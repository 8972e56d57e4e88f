"""What a pool seems to hold: which photos are of no class, and whether the classes are equally large."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.data.support import Support
from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.space import Space, parts_of

Constants = dict[str, dict[str, Tensor]]
"""For each hyperparameter, its intercept `1` and its coefficients on the covariates that they name."""

CONSTANTS_FILE = Path(__file__).with_name("constants.json")  # written by benchmarks/unlabelled_constants.py
CONSTANTS: Constants = {
    name: {covariate: torch.tensor(value) for covariate, value in terms.items()}
    for name, terms in json.loads(CONSTANTS_FILE.read_bytes()).items()
}


class PoolStatistics(NamedTuple):
    """All that is measured before any constant is used. Rows are the pool's photos and then the support's.

    scores, naming: for the pool, the head's scores and the logit of the class name that fits best.
    typicality: how far the support photos could be pool photos, which those of an absent class cannot.
    """

    support: Support
    scores: Tensor
    naming: Tensor
    points: Tensor
    directions: Tensor
    graph: Tensor
    typicality: Tensor

    @classmethod
    def of(cls, head: Head, task: Task, space: Space) -> "PoolStatistics":
        assert task.unlabelled
        support, labelled = task.support, task.support.plain(torch.arange(len(task.support)))
        scores = torch.cat([head.scores(part) for part in parts_of(task.unlabelled)])
        points = torch.cat([space.points, space.project(labelled)])
        return cls(
            Support({}, support.labels, ways=support.classes),
            scores - scores.mean(1, keepdim=True),
            torch.cat([_naming(part, task) for part in parts_of(task.unlabelled)]),
            points,
            space.directions(points),
            space.graph(),
            support.class_means(space.typicality(labelled).clamp(-0.7, 0.2)).mean(),
        )


class Hyperparameters:
    """Each is linear in what is known of the pool.

    `inlier` (photos,) is the chance that a photo is of some class, and `even` that the classes are equally large.
    `log_sizes` (classes,) has each class's expected size over the mean size.
    """

    def __init__(self, pool: PoolStatistics, constants: Constants) -> None:
        counts, self.constants = pool.support.counts, constants
        self.covariates: dict[str, Tensor | float] = {  # within the range that the constants were fitted on
            "1": 1,
            "bare": float((counts == 0).float().mean()),
            "size": math.log(min(max(len(pool.scores) / len(counts), 1), 60) / 25) / 2,
            "ways": math.log(min(len(counts), 100) / 10) / 2,
        }
        scores, naming = pool.graph @ pool.scores, pool.graph @ pool.naming
        sides, split = _two_parts(pool.points[: len(scores), 0])
        logits = self._inlier_logits(pool, scores, naming)
        self.inlier = (logits + self("part") * split * sides * (sides * logits).mean()).sigmoid().clamp_min(1e-4)
        votes = (len(counts) * (self.inlier @ scores.softmax(1)) / self.inlier.sum() + 0.05).log()
        uneven_votes = (3 * votes.std(correction=0) - 1.5) * (4 * scores.softmax(1).amax(1).mean() - 2)  # if sure
        self.even = self("even", typicality=5 * pool.typicality, sure_votes=uneven_votes, split=split).sigmoid()
        self.covariates["even"] = self.even
        self.log_sizes = ((1 - self.even) * self("sizes") * votes).log_softmax(0) + math.log(len(counts))

    def __call__(self, name: str, **more: Tensor) -> Tensor:
        known = self.covariates | more
        return sum((value * known[covariate] for covariate, value in self.constants[name].items()), torch.zeros(()))

    def _inlier_logits(self, pool: PoolStatistics, scores: Tensor, naming: Tensor) -> Tensor:
        """From its neighbours' likeness to the nearest class, their scores' lead, and how well a name fits them."""
        support, count, lead = pool.support, len(scores), scores.amax(1)
        photographed = (support.counts > 0).float()
        likeness = pool.graph @ (pool.points[:count] @ support.class_means(pool.points[count:]).T)
        return self(
            "inlier",
            likeness=5 * (likeness + photographed - 1).amax(1) * photographed.mean(),
            mean_likeness=5 * likeness.mean(1),
            lead=lead / lead.mean().clamp_min(1e-6) - 1,
            naming=(naming - naming.mean()) / 2,
        )


def _two_parts(component: Tensor) -> tuple[Tensor, Tensor]:
    """Each photo's side of the first component, standardised, and how far apart the sides lie, from 0 to about 1.

    Photos of another kind altogether form such a part, and are then judged together. 0.87 is what the sides of a
    uniform distribution give, √3 / 2.
    """
    sides = F.layer_norm((component > 0).float(), component.shape)
    return sides, 10 * ((sides * F.layer_norm(component, component.shape)).mean() - 0.87).relu()


def _naming(features: Features, task: Task) -> Tensor:
    logits = [texts.logit_scale * features[name].float() @ texts.names.T for name, texts in task.texts.items()]
    return torch.stack(logits).mean(0).amax(1) if logits else torch.zeros(len(features["embedding"]))
