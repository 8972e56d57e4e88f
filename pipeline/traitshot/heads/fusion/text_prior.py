"""What the classes' words say of a photo, and how far the support photos bear them out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.heads.base import LOGIT_SCALE
from traitshot.support import ClassTexts, Support

MIX = {"names": 0.2, "descriptions": 0.5, "entities": 0.3}
SELECTED_PROPERTIES = 0.1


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


class TextPrior(NamedTuple):
    """Logits as `embedding @ weight.T + bias`."""

    weight: Tensor
    bias: Tensor

    def logits(self, embedding: Tensor) -> Tensor:
        logits = embedding.float() @ self.weight.T + self.bias
        return logits - logits.mean(1, keepdim=True)


def text_priors(embedding: Tensor, support: Support, texts: ClassTexts) -> tuple[TextPrior, TextPrior]:
    """The prior without and with the selected properties, as the posterior mean over the readings.

    One photo a class is enough for that. The support photos chose the properties, so only the first prior
    may be judged on them.
    """
    named = torch.stack([share * texts.or_names(getattr(texts, kind)) for kind, share in MIX.items()]).sum(0)
    centre = support.class_means(embedding).mean(0)

    def prior(directions: Tensor, reading: Reading) -> TextPrior:
        weight = reading.trust * LOGIT_SCALE * F.normalize(directions, dim=-1)
        return TextPrior(weight, -reading.centring * weight @ centre)

    def misfit(reading: Reading) -> Tensor:
        logits = prior(named, reading).logits(embedding)
        return F.cross_entropy(logits, support.labels, reduction="none") @ support.balance

    posterior = torch.stack([math.log(chance) - misfit(reading) for reading, chance in READINGS.items()]).softmax(0)
    mean = Reading(*(posterior @ torch.tensor(list(READINGS))).tolist())
    return prior(named, mean), prior(named + SELECTED_PROPERTIES * texts.properties, mean)
