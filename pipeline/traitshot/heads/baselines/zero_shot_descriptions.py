"""CLIP on the mean of each class's own descriptions, or on its name if it has none."""

from traitshot.heads.base import Head
from traitshot.heads.baselines.zero_shot import TextHead
from traitshot.support import ClassTexts, Support

HEAD = TextHead


def fit(support: Support, texts: ClassTexts) -> Head:
    return TextHead({"texts": texts.or_names(texts.descriptions)})
