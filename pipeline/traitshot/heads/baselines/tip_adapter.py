"""Tip-Adapter (Zhang et al. 2022): a cache of every support photo, added to zero-shot CLIP."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.core.tensors import State
from traitshot.encoders.features import Features
from traitshot.heads.base import LOGIT_SCALE, Head, cache_affinity, clip_scores, joint_embedding, tuned
from traitshot.support import ClassTexts, Support

Blend = tuple[float, float]
"""The cache's weight α and its sharpness β."""

GRID: list[Blend] = list(product([0.5, 1, 2, 4, 8, 16, 32, 64], [1, 3, 5.5]))
DEFAULT: Blend = (8, 3)


class TipHead(Head):
    """`keys` (images, joint dim), and their labels as `values` (images, classes), weighted to even classes."""

    def scores(self, features: Features) -> Tensor:
        state = self.state
        cache = dots(cache_affinity(joint_embedding(features), state["keys"], state["beta"]), state["values"].T)
        return LOGIT_SCALE * clip_scores(features["embedding"], state["names"]) + state["alpha"] * cache


HEAD = TipHead


def fit(support: Support, texts: ClassTexts, new_keys: Callable[[State, Support], Tensor] | None = None) -> Head:
    def fit_each(part: Support, grid: Sequence[Blend]) -> list[Head]:
        cache = {
            "names": texts.names,
            "keys": F.normalize(joint_embedding(part.features).mean(1), dim=-1),
            "values": F.one_hot(part.labels) * part.balance[:, None],
        }
        if new_keys:
            cache["keys"] = new_keys(cache, part)
        return [blended(cache, blend) for blend in grid]

    return tuned(fit_each, GRID, DEFAULT, support)


def blended(cache: State, blend: Blend) -> Head:
    return TipHead(cache | {"alpha": torch.tensor(float(blend[0])), "beta": torch.tensor(float(blend[1]))})
