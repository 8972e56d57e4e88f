"""The interface of every method, and the pieces that several of them share."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self, TypeVar

import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.core.tensors import snapshot
from traitshot.encoders.features import Features
from traitshot.support import Support

Setting = TypeVar("Setting")

LOGIT_SCALE = 100.0
"""CLIP's own factor from cosines to logits."""


class Head:
    """A fitted classifier. It is nothing but named tensors, so saving and exporting need no code per method."""

    def __init__(self, state: dict[str, Tensor]) -> None:
        self.state = state

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(safetensors.torch.load_file(path))

    def write(self, path: Path) -> None:
        path.write_bytes(bytes(self))

    def __bytes__(self) -> bytes:
        return safetensors.torch.save(snapshot(self.state))

    def scores(self, features: Features) -> Tensor:
        """Features of (images, ...) -> (images, classes), on roughly the scale of logits."""
        raise NotImplementedError

    def parts(self, features: Features) -> dict[str, Tensor]:
        """The terms whose sum is `scores`, under names that an explanation can show."""
        return {"score": self.scores(features)}


def joint_embedding(features: Features) -> Tensor:
    """Every encoder's class token, side by side and at unit length. The backbone's comes first."""
    parts = [features[name].float() for name in sorted(features) if name.endswith("embedding")]
    return torch.cat(parts, -1) / len(parts) ** 0.5


def joint_prototypes(support: Support) -> Tensor:
    """The direction of each class's plain views, as (classes, joint dim)."""
    return F.normalize(support.class_means(joint_embedding(support.features)[:, 0]), dim=-1)


def clip_scores(embedding: Tensor, names: Tensor) -> Tensor:
    """Zero-shot cosines between class tokens and class names (BCT-CLIP Eq. 1)."""
    return dots(embedding.float(), names)


def cache_affinity(queries: Tensor, keys: Tensor, sharpness: Tensor | float) -> Tensor:
    """φ of BCT-CLIP Eq. 2, as (..., keys). Summing it over each class's keys gives the cache's score."""
    return (sharpness * (dots(queries, keys) - 1)).exp()


def fit_temperature(scores: Tensor, labels: Tensor) -> tuple[float, float]:
    """The factor that makes held-out scores most likely as logits, and the cross-entropy that it leaves.

    Classes count equally. One imagined mistake keeps the factor finite when every answer is right.
    """
    weight = 1 / labels.bincount()[labels]
    weight, doubt = weight / weight.sum(), 1 / (len(labels) + 1)
    scores = scores.double() - scores.mean(1, keepdim=True)
    # The loss is convex in the factor, so bisection on its slope finds the minimum.
    target = (1 - doubt) * scores[torch.arange(len(labels)), labels]
    low, high = -8.0, 8.0
    for _ in range(20):
        factor = torch.tensor(middle := (low + high) / 2).exp().item()
        slope = weight.double() @ (((factor * scores).softmax(1) * scores).sum(1) - target)
        low, high = (low, middle) if slope > 0 else (middle, high)
    losses = F.cross_entropy(factor * scores, labels, reduction="none", label_smoothing=doubt)
    return factor, float(weight.double() @ losses)


def tuned(
    fit: Callable[[Support, Sequence[Setting]], Sequence[Head]],
    grid: Sequence[Setting],
    default: Setting,
    support: Support,
) -> Head:
    """Fit with the setting that cross-validates best on the support set, or at one shot with the default.

    `fit` takes many settings at once, so that it can share their work.
    """
    scores, labels = [], []
    for part, rows in support.folds():
        scores.append(torch.stack([head.scores(support.plain(rows)) for head in fit(part, grid)]))
        labels.append(support.labels[rows])
    if scores:
        losses = [fit_temperature(own, torch.cat(labels))[1] for own in torch.cat(scores, 1)]
        default = grid[losses.index(min(losses))]
    return fit(support, [default])[0]
