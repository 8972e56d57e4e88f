"""From a head's scores to probabilities, and to how familiar a photo is."""

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat
from torch import Tensor

from traitshot.config.fields import Share
from traitshot.core.features import Features
from traitshot.methods.head import joint_embedding

WORTH_LABELLING = 2


class Estimate(BaseModel):
    """Accuracy in percent on held-out `photos` in so many `groups`, of so many `classes` that each count the same.

    With suggested photos it is instead the mean confidence on `pile` photos of the pile that they came from, and
    `gain` is how many points twice as many labels would probably add. It is None while they are too few to tell.

    With `multi_label` it is the classes' mean AUROC, and those in `guessed` were not shown to beat chance.
    """

    accuracy: float
    ci95: float
    photos: int
    classes: int
    groups: int | None = None
    pile: int = 0
    gain: float | None = None
    multi_label: bool = False
    guessed: list[NonNegativeInt] = []

    @property
    def beats_chance(self) -> bool:
        return self.accuracy - self.ci95 > (50 if self.multi_label else 100 / self.classes)

    @property
    def advice(self) -> str:
        """Whether to go on labelling a pile."""
        if self.gain is None:
            return "Go on labelling: there are too few labels to tell what more would add."
        if self.gain > max(WORTH_LABELLING, 100 - self.accuracy):
            return "Go on labelling: many answers still change with a few labels, so the estimate may be too high."
        verdict = "Go on labelling" if self.gain >= WORTH_LABELLING else "You can stop labelling"
        amount = f"about {self.gain:.0f} points" if self.gain >= WORTH_LABELLING else f"under {WORTH_LABELLING} points"
        return f"{verdict}: twice as many labels would probably add {amount}."


class OperatingPoint(BaseModel):
    """A class's `threshold`, under which at most the share `miss_at_most` of its photos is expected to fall.

    `false_alarms` is the percentage of other classes' held-out photos that reached it, with its margin `ci95`.
    """

    number: NonNegativeInt
    miss_at_most: Share
    threshold: Share
    false_alarms: float | None = None
    ci95: float | None = None


class Calibration(BaseModel):
    """A photo whose familiarity is under `unknown_below` is of no known class.

    Familiarity is the sum of a photo's two `ood_scores`, each divided by its entry in `spreads`.
    `doubt` is the share of the probability that is spread evenly over the classes.
    Only a multi-label model has `offsets`, one for each class's log-odds. Its `exclusive` classes come with no other.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    inverse_temperature: PositiveFloat = 1.0
    doubt: Share = 0.0
    spreads: tuple[PositiveFloat, PositiveFloat] = (1.0, 1.0)
    unknown_below: float | None = None
    estimate: Estimate | None = None
    operating_points: list[OperatingPoint] = []
    offsets: list[float] = []
    exclusive: list[NonNegativeInt] = []

    def chosen(self, probabilities: Tensor) -> Tensor:
        """Whether each class is among each image's answers, as (images, classes)."""
        if not self.offsets:
            return self.ranked(probabilities)[0] == torch.arange(probabilities.shape[1])
        chosen = probabilities > 0.5
        for point in self.operating_points:
            chosen[:, point.number] |= probabilities[:, point.number] >= point.threshold
        yielding = self._is_exclusive()
        yielding[[point.number for point in self.operating_points]] = False
        return chosen & ~(yielding & (chosen & ~self._is_exclusive()).any(1, keepdim=True))

    def ranked(self, probabilities: Tensor, top: int = 1) -> tuple[Tensor, Tensor]:
        """The `top` classes and their probabilities, best first. Of rivals, one that reaches its threshold leads."""
        merits = probabilities.clone()
        for point in [] if self.offsets else self.operating_points:
            merits[:, point.number] += merits[:, point.number] >= point.threshold
        classes = merits.topk(top).indices
        return classes, probabilities.gather(1, classes)

    def probabilities(self, scores: Tensor) -> Tensor:
        if self.offsets:
            chances, exclusive = (
                (self.inverse_temperature * scores + torch.tensor(self.offsets)).sigmoid(),
                self._is_exclusive(),
            )
            return chances.minimum(1 - exclusive * (chances * ~exclusive).amax(-1, keepdim=True))
        return (1 - self.doubt) * (self.inverse_temperature * scores).softmax(-1) + self.doubt / scores.shape[-1]

    def familiarity(self, ood_scores: Tensor) -> Tensor:
        return (ood_scores / torch.tensor(self.spreads)).sum(1)

    def _is_exclusive(self) -> Tensor:
        return torch.tensor([number in self.exclusive for number in range(len(self.offsets))])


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
