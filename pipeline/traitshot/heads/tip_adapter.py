"""Tip-Adapter and Tip-Adapter-F (Zhang et al. 2022): a cache of every support photo, added to zero-shot CLIP."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.encoders.tower import Features
from traitshot.heads.base import LOGIT_SCALE, Head, cache_affinity, clip_scores, joint_embedding, tuned
from traitshot.support import ClassTexts, Support
from traitshot.training.loop import seeded, train

Blend = tuple[float, float]
"""The cache's weight α and its sharpness β."""

GRID: list[Blend] = list(product([0.5, 1, 2, 4, 8, 16, 32, 64], [1, 3, 5.5]))
DEFAULT: Blend = (8, 3)
WHILE_TRAINING: Blend = (2, 3)


class Schedule(NamedTuple):
    epochs: int = 20
    batch_size: int = 256
    learning_rate: float = 1e-3


class TipHead(Head):
    """`keys` (images, joint dim), and their labels as `values` (images, classes), weighted to even classes."""

    def scores(self, features: Features) -> Tensor:
        state = self.state
        cache = dots(cache_affinity(joint_embedding(features), state["keys"], state["beta"]), state["values"].T)
        return LOGIT_SCALE * clip_scores(features["embedding"], state["names"]) + state["alpha"] * cache


def tip_adapter(support: Support, texts: ClassTexts, *, trained: bool = False) -> Head:
    def fit(part: Support, grid: Sequence[Blend]) -> list[Head]:
        cache = {
            "names": texts.names,
            "keys": F.normalize(joint_embedding(part.features).mean(1), dim=-1),
            "values": F.one_hot(part.labels) * part.balance[:, None],
        }
        if trained:
            cache["keys"] = _trained_keys(cache, part)
        return [_head(cache, blend) for blend in grid]

    return tuned(fit, GRID, DEFAULT, support)


def tip_adapter_f(support: Support, texts: ClassTexts) -> Head:
    return tip_adapter(support, texts, trained=True)


def _head(cache: dict[str, Tensor], blend: Blend) -> Head:
    return TipHead(cache | {"alpha": torch.tensor(float(blend[0])), "beta": torch.tensor(float(blend[1]))})


def _trained_keys(cache: dict[str, Tensor], support: Support) -> Tensor:
    keys = cache["keys"].clone().requires_grad_()
    head = _head(cache | {"keys": keys}, WHILE_TRAINING)
    embeddings = {name: value for name, value in support.features.items() if name.endswith("embedding")}

    def loss(rows: Tensor, views: Tensor, done: float) -> Tensor:
        scores = head.scores({name: value[rows, views] for name, value in embeddings.items()})
        return F.cross_entropy(scores, support.labels[rows])

    with seeded(0):
        train(
            "Tip-Adapter-F", [keys], loss, support, Schedule(), reads=[cache["names"], *embeddings.values()], eps=1e-4
        )
    return keys.detach()
