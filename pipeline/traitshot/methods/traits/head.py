"""A head whose scores are sums of named traits' terms. Its tensors' names start with `text_`."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.tensors import State, from_tensor, to_tensor, under
from traitshot.methods.head import Head
from traitshot.traits.scoring import TraitScorer

WEIGHT, TRAIT = "text_weight", "text_trait."


class TraitsHead(Head):
    """Each term is one trait's score times its amount, and is added to the class that owns it.

    The terms are linear, so `scores` reads only their sums: `text_bias`, and `text_weight` (classes, dim), followed
    by the feature's name for any but the backbone's embedding.
    """

    def scores(self, features: Features) -> Tensor:
        return linear_map(self.state)(features)

    def parts(self, features: Features) -> dict[str, Tensor]:
        return {"traits": self.scores(features)}

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        if not self.traits:
            return {}
        rows = {text: row for row, text in enumerate(dict.fromkeys(text for _, text in self.traits))}
        cells = torch.tensor([rows[text] for _, text in self.traits]), self.state["text_owners"]
        shares = torch.zeros(len(rows), len(self.state["text_bias"])).index_put_(cells, self.terms(features)[0])
        return dict(zip(rows, shares, strict=True))

    def terms(self, features: Features) -> Tensor:
        """(images, traits), in the order of `traits`."""
        weights = {feature: weight.float() for feature, weight in under(TRAIT, self.state).items()}
        return TraitScorer(weights, self.state["text_offsets"])(features) * self.state["text_amounts"]

    @cached_property
    def traits(self) -> list[tuple[int, str]]:
        """Each term's class and phrase."""
        if "text_phrases" not in self.state:
            return []
        return list(zip(self.state["text_owners"].tolist(), from_tensor(self.state["text_phrases"]), strict=True))


def trait_state(scorer: TraitScorer, texts: Sequence[str], owners: Tensor, amounts: Tensor, rest: TraitScorer) -> State:
    """The tensors of a head that adds each row of `scorer`, times its amount, to its owner's row of `rest`."""
    weights = {feature: weight.half() for feature, weight in scorer.weights.items()}
    sums = summed(TraitScorer({f: weight.float() for f, weight in weights.items()}, scorer.bias), owners, amounts, rest)
    state = {WEIGHT if f == "embedding" else f"{WEIGHT}.{f}": weight for f, weight in sums.weights.items()}
    if texts:
        state |= {TRAIT + feature: weight for feature, weight in weights.items()}
        state |= {"text_offsets": scorer.bias, "text_amounts": amounts, "text_owners": owners}
        state["text_phrases"] = to_tensor(list(texts))
    return state | {"text_bias": sums.bias}


def summed(scorer: TraitScorer, owners: Tensor, amounts: Tensor, rest: TraitScorer) -> TraitScorer:
    """A scorer of classes: `rest`, plus each row of `scorer` times its amount."""
    weights = {f: rest.weights[f].index_add(0, owners, amounts[:, None] * own) for f, own in scorer.weights.items()}
    return TraitScorer(weights, rest.bias.index_add(0, owners, amounts * scorer.bias))


def nothing_like(scorer: TraitScorer, classes: int) -> TraitScorer:
    """A scorer of classes that reads the same features, and gives zeros."""
    return TraitScorer(
        {f: torch.zeros(classes, own.shape[1]) for f, own in scorer.weights.items()}, torch.zeros(classes)
    )


def linear_map(state: State) -> TraitScorer:
    weights = {name.removeprefix(".") or "embedding": weight for name, weight in under(WEIGHT, state).items()}
    return TraitScorer(weights, state["text_bias"])
