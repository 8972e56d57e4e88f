"""The head of the baselines that come down to one matrix."""

import torch
from torch import Tensor

from traitshot.core.products import dots
from traitshot.encoders.features import Features
from traitshot.heads.base import Head, joint_embedding


class LinearHead(Head):
    """`weight` (classes, joint dim) and `bias` (classes,), on the joint embedding."""

    def scores(self, features: Features) -> Tensor:
        return dots(joint_embedding(features), self.state["weight"]) + self.state["bias"]


def linear_head(weight: Tensor, bias: Tensor | None = None) -> Head:
    return LinearHead({"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias})
