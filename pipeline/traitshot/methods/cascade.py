"""Any two heads in a row, so that the costly encoders see only the photos that need them."""

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.tensors import State
from traitshot.methods.head import Head
from traitshot.methods.wrapper import Wrapper


class CascadeHead(Wrapper):
    """`first` reads the backbone alone, and answers if its best score leads by `margin`. Otherwise `full` does.

    The margin is fixed by the fit, so a photo's route and answer depend on no other photo.
    """

    cascades = True

    def __init__(self, state: State, first: Head, full: Head) -> None:
        super().__init__(state, first=first, full=full)
        self.first, self.full = first, full

    @classmethod
    def of(cls, first: Head, full: Head, margin: float) -> "CascadeHead":
        return cls({"margin": torch.tensor(margin)}, first, full)

    def needs_extras(self, features: Features) -> Tensor:
        return self._unsure(self.first.scores(features))

    def scores(self, features: Features) -> Tensor:
        unsure = self._unsure(first := self.first.scores(features))
        if not torch.compiler.is_exporting() and not unsure.any():
            return first
        return self.full.scores(features).where(unsure[:, None], first)

    def deciding(self, features: Features) -> Head:
        return self.full if self.needs_extras(features)[0] else self.first

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        return self.deciding(features).trait_shares(features)

    def _unsure(self, scores: Tensor) -> Tensor:
        best = scores.topk(2).values
        return best[:, 0] - best[:, 1] < self.state["margin"]
