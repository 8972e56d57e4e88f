"""The baselines' heads."""

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.methods.head import LOGIT_SCALE, Head, cache_affinity, clip_scores, joint_embedding


class LinearHead(Head):
    """`weight` (classes, joint dim) and `bias` (classes,), on the joint embedding."""

    def scores(self, features: Features) -> Tensor:
        return dots(joint_embedding(features), self.state["weight"]) + self.state["bias"]


def linear_head(weight: Tensor, bias: Tensor | None = None) -> Head:
    return LinearHead({"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias})


class TextHead(Head):
    """`texts` (classes, dim), one unit vector a class."""

    def scores(self, features: Features) -> Tensor:
        return LOGIT_SCALE * clip_scores(features["embedding"], self.state["texts"])


class TipHead(Head):
    """`keys` (images, joint dim), and their labels as `values` (images, classes), weighted to even classes."""

    def scores(self, features: Features) -> Tensor:
        state = self.state
        cache = dots(cache_affinity(joint_embedding(features), state["keys"], state["beta"]), state["values"].T)
        return LOGIT_SCALE * clip_scores(features["embedding"], state["names"]) + state["alpha"] * cache
