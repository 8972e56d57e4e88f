"""Tip-Adapter (Zhang et al. 2022): a cache of every support photo, added to zero-shot CLIP."""

from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.tensors import State
from traitshot.data.support import Support
from traitshot.methods.baselines.heads import TipHead
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.tuning import tuned

Blend = tuple[float, float]
"""The cache's weight α and its sharpness β."""

GRID: list[Blend] = list(product([0.5, 1, 2, 4, 8, 16, 32, 64], [1, 3, 5.5]))
DEFAULT: Blend = (8, 3)


class TipAdapter(Method):
    needs_text = True

    def fit(self, task: Task) -> Head:

        def fit_each(part: Support, grid: Sequence[Blend]) -> list[Head]:
            cache = {
                "names": task.texts["embedding"].names,
                "keys": F.normalize(joint_embedding(part.features).mean(1), dim=-1),
                "values": F.one_hot(part.labels) * part.balance[:, None],
            }
            cache["keys"] = self.final_keys(cache, part)
            return [blended(cache, blend) for blend in grid]

        return tuned(fit_each, GRID, DEFAULT, task.support)

    def final_keys(self, cache: State, support: Support) -> Tensor:
        return cache["keys"]


def blended(cache: State, blend: Blend) -> Head:
    return TipHead(cache | {"alpha": torch.tensor(float(blend[0])), "beta": torch.tensor(float(blend[1]))})
