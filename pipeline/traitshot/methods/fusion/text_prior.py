"""What the classes' words say of a photo, and how far the support photos bear them out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.methods.fusion.words import WordsHead
from traitshot.methods.task import Task

MIX = {"names": 0.2, "descriptions": 0.5, "entities": 0.3}


class Reading(NamedTuple):
    """One way to read CLIP's logits: their factor, and the share of each class's mean logit that is bias."""

    trust: float
    centring: float


READINGS = {
    Reading(0.0, 0.0): 0.4,  # names such as part numbers
    Reading(0.4, 0.25): 0.05,
    Reading(0.8, 0.0): 0.3,
    Reading(0.8, 0.5): 0.2,
    Reading(1.3, 0.0): 0.05,
}
"""With their prior probabilities."""


def text_prior(task: Task) -> tuple[WordsHead, Tensor]:
    """The prior, as the posterior mean over the readings, and the logits to expect of it on the support photos.

    One photo per class is enough for that.
    """
    support, texts = task.support, task.texts["embedding"]
    features = {"embedding": support.features["embedding"][:, 0]}
    named = torch.stack([share * texts.or_names(getattr(texts, kind)) for kind, share in MIX.items()]).sum(0)
    centre = support.class_means(features["embedding"]).mean(0)

    def prior(reading: Reading) -> WordsHead:
        weight = reading.trust * texts.logit_scale * F.normalize(named, dim=-1)
        return WordsHead({"text_weight": weight, "text_bias": -reading.centring * weight @ centre})

    def loss(reading: Reading) -> Tensor:
        return F.cross_entropy(prior(reading).scores(features), support.labels, reduction="none") @ support.balance

    posterior = torch.stack([math.log(chance) - loss(reading) for reading, chance in READINGS.items()]).softmax(0)
    mean = prior(Reading(*(posterior @ torch.tensor(list(READINGS))).tolist()))
    return mean, mean.scores(features)
