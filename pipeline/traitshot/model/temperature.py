"""The factor from scores to confidence: what is usual for such a model, corrected by its held-out photos."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.data.support import Support
from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.model.calibration import lead

PRIORS_FILE = Path(__file__).with_name("priors.json")  # written by benchmarks/confidence_priors.py
PRIORS = {kind: torch.tensor(own) for kind, own in json.loads(PRIORS_FILE.read_bytes()).items()}
"""For each `Head.prior`, the logarithm of the prior's spread and then its mean's coefficients on the `covariates`."""

PHOTOS_FOR_SCALE = 256
RIVALS = 100
DEVIATIONS = torch.linspace(-4, 4, 81)


class Trials(NamedTuple):
    """Held-out photos: each one's best scores less that of its class, its weight, and its head's covariates."""

    margins: Tensor
    weights: Tensor
    covariates: Tensor

    @classmethod
    def of(cls, scores: Tensor, labels: Tensor, weights: Tensor, covariates: Tensor) -> "Trials":
        margins = scores - scores.gather(1, labels[:, None])
        return cls(margins.topk(min(RIVALS, scores.shape[1])).values, weights, covariates)


def inverse_temperature(prior: Tensor, known: Tensor, trials: Trials | None, doubt: float) -> Tensor:
    """The posterior mean of its logarithm, for a head whose covariates are `known`.

    A fold's head has fewer photos and a prior of its own, so the folds only say how far this data departs from
    the usual. The departure is finite even when every answer is right, or every one wrong.
    """
    spread, coefficients = prior[0].exp(), prior[1:]
    if trials is None:
        return (coefficients @ known).exp()
    factors = (DEVIATIONS[:, None] + trials.covariates @ coefficients).exp()
    chances = (-(factors[..., None] * trials.margins).logsumexp(-1)).exp()
    likelihood = ((1 - doubt) * chances + doubt / trials.margins.shape[1]).log() @ trials.weights
    posterior = (likelihood - (DEVIATIONS / spread).square() / 2).softmax(0)
    return (coefficients @ known + posterior @ DEVIATIONS).exp()


def doubt_of(task: Task) -> float:
    """The share of the probability that is spread evenly over the classes. A few photos can prove only so much."""
    return 1 / (3 * (len(task.support.group_of.unique()) + task.support.classes) + 4)


def covariates(head: Head, task: Task, chosen: float = 0) -> Tensor:
    """What is known of a head before any photo is held out. `chosen` is the share of suggested support photos."""
    counts = task.support.group_counts
    ways, shots = math.log(min(len(counts), 100) / 10), min(float(counts.clamp_min(1).log().mean()), math.log(16))
    pair, bare = 2 / len(counts), float((counts == 0).float().mean())
    scale, missed = math.log(usual_lead(head, task) / 10), _missed(head, task.support)
    return torch.tensor([1, scale, ways, pair, shots, pair * shots, bare, chosen, chosen * shots, missed])


def usual_lead(head: Head, task: Task) -> float:
    """The mean `lead` on the photos that the head learned from, which says what scale its scores have."""
    count = len(task.unlabelled["embedding"]) if task.unlabelled else len(task.support)
    rows = torch.arange(0, count, 1 + count // PHOTOS_FOR_SCALE)
    features = (
        {name: own[rows] for name, own in task.unlabelled.items()} if task.unlabelled else task.support.plain(rows)
    )
    return float(lead(head.scores(features)).mean().clamp_min(1e-6)) if count else 10


def _missed(head: Head, support: Support) -> float:
    """The share of its own photos that the head gets wrong, as one does that leans on poor words."""
    rows = torch.arange(0, len(support), 1 + len(support) // PHOTOS_FOR_SCALE)
    return (
        float((head.scores(support.plain(rows)).argmax(1) != support.labels[rows]).float().mean()) if len(rows) else 0
    )
