"""The baselines that use no photo: CLIP on class names, or on descriptions."""

from torch import Tensor

from traitshot.encoders.tower import Features
from traitshot.heads.base import LOGIT_SCALE, Head, clip_scores
from traitshot.support import ClassTexts, Support


class TextHead(Head):
    """`texts` (classes, dim), one unit vector a class."""

    def scores(self, features: Features) -> Tensor:
        return LOGIT_SCALE * clip_scores(features["embedding"], self.state["texts"])


def zero_shot(support: Support, texts: ClassTexts) -> Head:
    return TextHead({"texts": texts.names})


def zero_shot_descriptions(support: Support, texts: ClassTexts) -> Head:
    """The mean of each class's own descriptions, or its name if it has none."""
    return TextHead({"texts": texts.descriptions.where(texts.descriptions.any(1, keepdim=True), texts.names)})
