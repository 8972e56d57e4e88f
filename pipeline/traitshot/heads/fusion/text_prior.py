"""What the classes' words say of a photo, and how far the support photos bear them out."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.heads.base import LOGIT_SCALE
from traitshot.support import ClassTexts, Support

MIX = {"names": 0.2, "descriptions": 0.5, "entities": 0.3}
SELECTED_PROPERTIES = 0.1
CENTRING = 0.25
TRUST = {0.0: 0.4, 0.4: 0.05, 0.8: 0.55}
"""Factors on CLIP's logits, with their prior probabilities. Names such as part numbers deserve none."""


class TextPrior(NamedTuple):
    """Logits as `embedding @ weight.T + bias`."""

    weight: Tensor
    bias: Tensor

    def logits(self, embedding: Tensor) -> Tensor:
        logits = embedding.float() @ self.weight.T + self.bias
        return logits - logits.mean(1, keepdim=True)


def text_priors(embedding: Tensor, support: Support, texts: ClassTexts) -> tuple[TextPrior, TextPrior]:
    """The prior without and with the selected properties, both scaled by the trust that the first earns.

    The support photos chose those properties, so only the first may be judged on them.
    """
    named = torch.stack([share * _or_names(getattr(texts, kind), texts) for kind, share in MIX.items()]).sum(0)
    centre = CENTRING * support.class_means(embedding).mean(0)

    def prior(directions: Tensor, trust: float) -> TextPrior:
        weight = trust * LOGIT_SCALE * F.normalize(directions, dim=-1)
        return TextPrior(weight, -weight @ centre)

    trust = earned_trust(prior(named, 1).logits(embedding), support)
    return prior(named, trust), prior(named + SELECTED_PROPERTIES * texts.properties, trust)


def earned_trust(logits: Tensor, support: Support) -> float:
    """The posterior mean of the factor on `logits`, given the support labels. One photo a class is enough."""
    factors, chances = torch.tensor(list(TRUST)), torch.tensor(list(TRUST.values()))
    losses = [F.cross_entropy(f * logits, support.labels, reduction="none") @ support.balance for f in factors]
    return float((chances.log() - torch.stack(losses)).softmax(0) @ factors)


def _or_names(vectors: Tensor, texts: ClassTexts) -> Tensor:
    return vectors.where(vectors.any(1, keepdim=True), texts.names)
