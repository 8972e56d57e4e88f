"""CLIP on the class names, with no photo."""

from torch import Tensor

from traitshot.encoders.features import Features
from traitshot.heads.base import LOGIT_SCALE, Head, clip_scores
from traitshot.support import ClassTexts, Support


class TextHead(Head):
    """`texts` (classes, dim), one unit vector a class."""

    def scores(self, features: Features) -> Tensor:
        return LOGIT_SCALE * clip_scores(features["embedding"], self.state["texts"])


HEAD = TextHead


def fit(support: Support, texts: ClassTexts) -> Head:
    return TextHead({"texts": texts.names})
