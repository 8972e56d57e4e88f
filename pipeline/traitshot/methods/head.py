"""A fitted classifier over features, and the scores that several methods build theirs from."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import safetensors.torch
import torch
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.products import dots, rough_dots
from traitshot.core.tensors import State, snapshot

if TYPE_CHECKING:
    from traitshot.encoders.encoder import Encoder
    from traitshot.encoders.runtime import Runtime
    from traitshot.methods.task import Task

LOGIT_SCALE = 100.0
"""CLIP's own factor from cosines to logits."""


class Head:
    """It is nothing but named tensors, so saving and exporting need no code per method."""

    cascades: ClassVar[bool] = False
    """Whether some photos are scored without the extra encoders. `needs_extras` then says which are not."""

    prior: str = "any"
    """Which of the priors in `model/priors.json` its confidence starts from. `any` suits scores of any scale."""

    word_parts: tuple[str, ...] = ("class names", "traits")
    """The `parts` that come from the words. Their weight in the decisions is reported."""

    def __init__(self, state: State) -> None:
        self.state = state

    def __bytes__(self) -> bytes:
        return safetensors.torch.save(snapshot(self.state))

    def scores(self, features: Features) -> Tensor:
        """Features of (images, ...) -> (images, classes), on roughly the scale of logits."""
        raise NotImplementedError

    def parts(self, features: Features) -> dict[str, Tensor]:
        """The terms whose sum is `scores`, under names that an explanation can show."""
        return {"score": self.scores(features)}

    def photo_shares(self, features: Features) -> Tensor | None:
        """What each support photo adds to one image's scores, as (support photos, classes), if the head adds them."""
        return None

    def trait_shares(self, features: Features) -> dict[str, Tensor]:
        """What each trait, by its text, adds to one image's scores, as (classes,)."""
        return {}

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        """Each trait that it reads, as its class's number and its text. `task` is the one that it was fitted on."""
        return ()

    def trait_weights(self) -> dict[tuple[int, str], float]:
        """How much each of `traits_used` counts, if it weighs them one by one."""
        return {}

    def pool_labels(self) -> State:
        """For each unlabelled photo that it learned from: its `classes`, `confidence` and `sample_weight`."""
        return {}

    def attention(self, features: Features) -> Tensor | None:
        """Where the head looks, as (images, maps, patches), if it reads patches."""
        return None

    def own_backbone(self, runtime: "Runtime") -> "Encoder | None":
        """The encoder that it reads, if it holds that one's weights itself."""
        return None

    def deciding(self, features: Features) -> "Head":
        """The head whose scores are those of this one image."""
        return self

    def needs_extras(self, features: Features) -> Tensor:
        """Which images need the extra encoders, judged on the backbone's features alone."""
        return torch.ones(len(features["embedding"]), dtype=torch.bool)


def joint_embedding(features: Features) -> Tensor:
    """Every encoder's embedding, side by side and at unit length. The backbone's comes first."""
    parts = [features[name].float() for name in sorted(features) if name.endswith("embedding")]
    return torch.cat(parts, -1) / len(parts) ** 0.5


def clip_scores(embedding: Tensor, names: Tensor) -> Tensor:
    """Zero-shot cosines between class tokens and class names (BCT-CLIP Eq. 1)."""
    return dots(embedding.float(), names)


def cache_affinity(queries: Tensor, keys: Tensor, sharpness: Tensor | float) -> Tensor:
    """φ of BCT-CLIP Eq. 2, as (..., keys). Summing it over each class's keys gives the cache's score."""
    return rough_dots(queries, keys).sub_(1).mul_(sharpness).exp_()
