"""Tip-Adapter (Zhang et al. 2022): a cache of every support photo, added to zero-shot CLIP."""

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.tensors import State
from traitshot.data.support import Support
from traitshot.methods.baselines.heads import TipHead, text_state
from traitshot.methods.head import Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.tuning import fit_temperature, thinned

Blend = tuple[float, float]
"""The cache's weight α and its sharpness β."""

WEIGHTS, SHARPNESSES = (0.5, 1, 2, 4, 8, 16, 32, 64), (1, 3, 5.5)
DEFAULT: Blend = (8, 3)


class TipAdapter(Method):
    needs_text = True

    def fit(self, task: Task) -> Head:
        names = text_state("names", {feature: own.names for feature, own in task.texts.items()})
        part, kept = thinned(task.support)
        blend = self._best_blend({name: own[kept] for name, own in names.items()}, part)
        return blended(self._cache(names, task.support), blend)

    def final_keys(self, cache: State, support: Support) -> Tensor:
        return cache["keys"]

    def _cache(self, names: State, support: Support) -> State:
        keys = F.normalize(joint_embedding(support.features).mean(1), dim=-1)
        cache = names | {"keys": keys, "labels": support.labels, "weights": support.balance}
        return cache | {"keys": self.final_keys(cache, support)}

    def _best_blend(self, names: State, support: Support) -> Blend:
        """By cross-validation, in which the blends of one sharpness share their cache scores."""
        folds, labels = [], []
        for part, rows in support.folds():
            head, photos = TipHead(self._cache(names, part)), support.plain(rows)
            folds.append(torch.stack([head.zero_shot(photos), *(head.cache(photos, beta) for beta in SHARPNESSES)]))
            labels.append(support.labels[rows])
        if not folds:
            return DEFAULT
        zero_shot, *caches = torch.cat(folds, 1)
        losses = {
            (alpha, beta): fit_temperature(zero_shot + alpha * cache, torch.cat(labels))[1]
            for alpha, (beta, cache) in product(WEIGHTS, zip(SHARPNESSES, caches, strict=True))
        }
        return min(losses, key=losses.__getitem__)


def blended(cache: State, blend: Blend) -> Head:
    return TipHead(cache | {"alpha": torch.tensor(float(blend[0])), "beta": torch.tensor(float(blend[1]))})
