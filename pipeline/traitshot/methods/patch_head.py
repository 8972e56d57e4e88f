"""Heads that read a detector's scores of a photo, which a model adds to its features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import State
from traitshot.methods.head import Head
from traitshot.methods.wrapper import Wrapper

PATCH_SCORES = "patch_scores"
DETAILS = "small details"


class PatchHead(Wrapper):
    """The `whole` photo's scores times `trust`, plus a linear map of the detector's scores and of their best."""

    def __init__(self, state: State, whole: Head) -> None:
        super().__init__(state, whole=whole)
        self.cascades, self.prior = whole.cascades, Head.prior  # type: ignore[misc]

    def scores(self, features: Features) -> Tensor:
        return self.state["trust"] * self.main.scores(features) + self._details(features)

    def parts(self, features: Features) -> dict[str, Tensor]:
        return {DETAILS: self._details(features), **self._trusted(self.main.parts(features))}

    def photo_shares(self, features: Features) -> Tensor | None:
        return None if (shares := self.main.photo_shares(features)) is None else self.state["trust"] * shares

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        return self._trusted(self.main.trait_shares(features))

    def deciding(self, features: Features) -> Head:
        return PatchHead(self.state, self.main.deciding(features))

    def needs_extras(self, features: Features) -> Tensor:
        return self.main.needs_extras(features)

    def _details(self, features: Features) -> Tensor:
        own = features[PATCH_SCORES]
        return torch.cat([own, own.amax(-1, keepdim=True)], -1) @ self.state["weight"] + self.state["bias"]

    def _trusted(self, shares: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: self.state["trust"] * own for name, own in shares.items()}


class UnusualHead(Head):
    """The good class scores 0, and the other as much as the photo is unusual."""

    def scores(self, features: Features) -> Tensor:
        return F.pad(features[PATCH_SCORES], (1, 0))

    def parts(self, features: Features) -> dict[str, Tensor]:
        return {DETAILS: self.scores(features)}
