"""A head whose scores are sums of named traits' terms. Its tensors' names start with `text_`."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.core.tensors import State, from_tensor, under
from traitshot.methods.head import Head

if TYPE_CHECKING:
    from traitshot.methods.task import Task

WEIGHT, TRAIT = "text_weight", "text_trait."


class TraitsHead(Head):
    """Each term is one trait's score times its amount, and is added to the class that owns it.

    The terms are linear, so `scores` reads only their sums: `text_bias`, and `text_weight` (classes, dim), followed
    by the feature's name for any but the backbone's embedding.
    """

    def scores(self, features: Features) -> Tensor:
        weights = {name.removeprefix(".") or "embedding": own for name, own in under(WEIGHT, self.state).items()}
        return _linear(weights, features) + self.state["text_bias"]

    def parts(self, features: Features) -> dict[str, Tensor]:
        return {"traits": self.scores(features)}

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        if not self.traits:
            return {}
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for _, text in self.traits))}
        cells = torch.tensor([rows[text] for _, text in self.traits]), self.state["text_owners"]
        shares = torch.zeros(len(rows), len(self.state["text_bias"])).index_put_(cells, self.terms(features)[0])
        return dict(zip(rows, shares, strict=True))

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        return self.traits

    def trait_weights(self) -> dict[tuple[int, str], float]:
        return dict(zip(self.traits, self.state["text_amounts"].tolist(), strict=True)) if self.traits else {}

    def terms(self, features: Features) -> Tensor:
        """(images, traits), in the order of `traits`."""
        return (_linear(under(TRAIT, self.state), features) + self.state["text_offsets"]) * self.state["text_amounts"]

    @cached_property
    def traits(self) -> list[tuple[int, str]]:
        """Each term's class and phrase."""
        if "text_phrases" not in self.state:
            return []
        return list(zip(self.state["text_owners"].tolist(), from_tensor(self.state["text_phrases"]), strict=True))


def _linear(weights: State, features: Features) -> Tensor:
    return torch.stack([dots(features[name].float(), weight.float()) for name, weight in weights.items()]).sum(0)
