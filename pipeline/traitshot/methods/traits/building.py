"""From traits' scorers and amounts to the tensors of a `TraitsHead`."""

from collections.abc import Sequence

import torch
from torch import Tensor

from traitshot.core.tensors import State, to_tensor
from traitshot.methods.traits.head import TRAIT, WEIGHT
from traitshot.traits.scoring import TraitScorer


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
