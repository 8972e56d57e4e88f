"""From a head's scores to probabilities, and to how familiar a photo is."""

import torch
from pydantic import BaseModel
from torch import Tensor

from traitshot.core.features import Features
from traitshot.methods.head import joint_embedding


class Estimate(BaseModel):
    """Accuracy in percent on held-out `photos` of so many `classes`, each of which counts the same.

    With suggested photos it is instead the mean confidence on `pile` photos of the pile that they came from.
    """

    accuracy: float
    ci95: float
    photos: int
    classes: int
    pile: int = 0


class Calibration(BaseModel):
    """A photo whose familiarity is under `unknown_below` is of no known class.

    Familiarity is the sum of a photo's two `ood_scores`, each divided by its entry in `spreads`.
    `doubt` is the share of the probability that is spread evenly over the classes.
    """

    inverse_temperature: float = 1.0
    doubt: float = 0.0
    spreads: tuple[float, float] = (1.0, 1.0)
    unknown_below: float | None = None
    estimate: Estimate | None = None

    def probabilities(self, scores: Tensor) -> Tensor:
        return (1 - self.doubt) * (self.inverse_temperature * scores).softmax(-1) + self.doubt / scores.shape[-1]

    def familiarity(self, ood_scores: Tensor) -> Tensor:
        return (ood_scores / torch.tensor(self.spreads)).sum(1)


def ood_scores(scores: Tensor, features: Features, prototypes: Tensor) -> Tensor:
    """The best score's lead over the mean, and the cosine with the nearest class's mean, as (images, 2).

    Scores only compare the known classes with each other, which tells little when there are few. A cascade's
    prototypes are as wide as the backbone's embedding, because a photo may lack the other encoders' features.
    """
    backbone = features["embedding"].float()
    embedding = backbone if backbone.shape[-1] == prototypes.shape[1] else joint_embedding(features)
    return torch.stack([lead(scores), (embedding @ prototypes.T).amax(1)], 1)


def lead(scores: Tensor) -> Tensor:
    return scores.amax(1) - scores.mean(1)
