"""The baselines' heads."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots
from traitshot.core.tensors import State
from traitshot.methods.head import LOGIT_SCALE, Head, cache_affinity, clip_scores, joint_embedding

if TYPE_CHECKING:
    from traitshot.methods.task import Task


def text_state(kind: str, vectors: dict[str, Tensor]) -> State:
    """Text vectors by their image feature, as a head keeps them: `names` and `extra1.names`, say."""
    return {feature.removesuffix("embedding") + kind: own for feature, own in vectors.items()}


def zero_shot_scores(features: Features, state: State, kind: str) -> Tensor:
    """The mean of the zero-shot logits of every encoder that has text vectors in the state."""
    prefixes = sorted(name.removesuffix(kind) for name in state if name.endswith(kind))
    cosines = [clip_scores(features[prefix + "embedding"], state[prefix + kind]) for prefix in prefixes]
    return LOGIT_SCALE * torch.stack(cosines).mean(0)


class LinearHead(Head):
    """`weight` (classes, joint dim) and `bias` (classes,), on the joint embedding."""

    def scores(self, features: Features) -> Tensor:
        return dots(joint_embedding(features), self.state["weight"]) + self.state["bias"]


def linear_head(weight: Tensor, bias: Tensor | None = None) -> Head:
    return LinearHead({"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias})


class TextHead(Head):
    """`texts` (classes, dim), one unit vector per class, and the same for any extra encoder."""

    prior = "text"

    def scores(self, features: Features) -> Tensor:
        return zero_shot_scores(features, self.state, "texts")

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        """The classes' descriptions, if its vectors are theirs."""
        from traitshot.traits.rows import own_traits

        texts = task.texts["embedding"]
        if not (task.traits and self.state["texts"].equal(texts.or_names(texts.descriptions))):
            return ()
        return task.numbered(own_traits(task.traits.descriptions, task.traits.classes))


class TipHead(Head):
    """`keys` (images, joint dim), with each one's class in `labels` and `weights` that even out the classes."""

    def __init__(self, state: State) -> None:
        super().__init__(dict(state))
        if "values" in state:  # format 1 has both as one (images, classes) matrix
            self.state["weights"], self.state["labels"] = self.state.pop("values").max(1)

    def scores(self, features: Features) -> Tensor:
        return self.zero_shot(features) + self.state["alpha"] * self.cache(features, self.state["beta"])

    def zero_shot(self, features: Features) -> Tensor:
        return zero_shot_scores(features, self.state, "names")

    def cache(self, features: Features, sharpness: Tensor | float) -> Tensor:
        """The weighted sum of the affinities with each class's keys."""
        votes = cache_affinity(joint_embedding(features), self.state["keys"], sharpness) * self.state["weights"]
        sums = votes.new_zeros(votes.shape[0], len(self.state["names"]))
        return sums.scatter_add(1, self.state["labels"].expand_as(votes), votes)
