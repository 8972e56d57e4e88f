"""What a pool seems to hold: which photos are strangers, and how large each class is."""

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

Constants = dict[str, Tensor]
"""For each hyperparameter, its coefficients on a survey's `covariates`."""

CONSTANTS_FILE = Path(__file__).with_name("constants.json")  # written by benchmarks/unlabelled_constants.py
CONSTANTS: Constants = {name: torch.tensor(own) for name, own in json.loads(CONSTANTS_FILE.read_bytes()).items()}


class Survey(NamedTuple):
    """All that is measured before any constant is used. Rows are the pool's photos and then the support's.

    scores, naming: for the pool, the head's scores and the logit of the class name that fits best.
    typicality: (classes, 2), the mean over each class's support photos.
    """

    support: Support
    scores: Tensor
    naming: Tensor
    points: Tensor
    directions: Tensor
    graph: Tensor
    typicality: Tensor

    @classmethod
    def of(cls, head: Head, task: Task, space: Space) -> "Survey":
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
            support.class_means(space.typicality(labelled).clamp(-0.7, 0.2)),
        )

    def covariates(self) -> Tensor:
        """1, the share of classes without photos, the shots, the pool's size and the ways, within the fitted range."""
        counts = self.support.counts
        shots = min(float(counts.clamp_min(1).log().mean()), math.log(16))
        size = min(max(len(self.scores) / len(counts), 1), 60)
        sizes = [shots, math.log(size / 25), math.log(min(len(counts), 100) / 10)]
        return torch.tensor([1, float((counts == 0).float().mean()), *(value / 2 for value in sizes)])


class Census(NamedTuple):
    """`known` (photos,) is the chance that a photo is of some class, and `evenness` that the classes are equally large.

    `log_sizes` (classes,) has each class's expected size over the mean size.
    """

    known: Tensor
    evenness: Tensor
    log_sizes: Tensor


def census_of(survey: Survey, hyper: Constants) -> Census:
    """Three regressions, whose signs are weak one by one, and which say together how far to trust the pool."""

    def regression(name: str, **signs: Tensor) -> Tensor:
        return sum((hyper[f"{name}.{sign}"] * value for sign, value in signs.items()), hyper.get(name, torch.zeros(())))

    support, count = survey.support, len(survey.scores)
    photographed = (support.counts > 0).float()
    scores = survey.graph @ survey.scores
    likeness = survey.graph @ (survey.points[:count] @ support.class_means(survey.points[count:]).T)
    lead, naming = scores.amax(1), survey.graph @ survey.naming
    nearest = (likeness + photographed - 1).amax(1) * photographed.mean()
    logits = regression(
        "known",
        nearest=5 * nearest,
        likeness=5 * likeness.mean(1),
        lead=lead / lead.mean().clamp_min(1e-6) - 1,
        naming=(naming - naming.mean()) / 2,
    )
    sides, split = _two_parts(survey.points[:count, 0])
    known = (logits + hyper["known.part"] * split * sides * (sides * logits).mean()).sigmoid().clamp_min(1e-4)

    votes = (support.classes * (known @ scores.softmax(1)) / known.sum() + 0.05).log()
    shots = (support.counts + 0.5).log()
    local, overall = 5 * survey.typicality.T
    evenness = regression(
        "evenness",
        local=local.mean(),
        overall=overall.mean(),
        votes=(spread := 3 * votes.std(correction=0) - 1.5),
        sure_votes=spread * (4 * scores.softmax(1).amax(1).mean() - 2),
        naming=naming.std(correction=0) - 1.5,
        split=split,
        shots=3 * shots.std(correction=0),
    ).sigmoid()
    log_sizes = ((1 - evenness) * regression("size", votes=votes, shots=shots)).log_softmax(0)
    return Census(known, evenness, log_sizes + math.log(support.classes))


def _two_parts(component: Tensor) -> tuple[Tensor, Tensor]:
    """Each photo's side of the first component, standardised, and how far apart the sides lie, from 0 to about 1.

    Photos of another kind altogether form such a part, and its photos' signs then count together.
    """
    sides = F.layer_norm((component > 0).float(), component.shape)
    return sides, 10 * ((sides * F.layer_norm(component, component.shape)).mean() - 0.87).relu()


def _naming(features: Features, task: Task) -> Tensor:
    logits = [texts.logit_scale * features[name].float() @ texts.names.T for name, texts in task.texts.items()]
    return torch.stack(logits).mean(0).amax(1) if logits else torch.zeros(len(features["embedding"]))
