"""Gaussian discriminant analysis added to zero-shot CLIP (Wang et al. 2024), with its α tuned."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.methods.baselines.heads import linear_head
from traitshot.methods.head import LOGIT_SCALE, Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.tuning import tuned


class GDA(Method):
    needs_text = True

    def fit(self, task: Task) -> Head:
        support, texts = task.support, task.texts["embedding"]
        text = _text_weight(texts.names, support)

        def discriminant(part: Support) -> tuple[Tensor, Tensor]:
            x = joint_embedding(part.features)
            means = part.class_means(x.mean(1))
            offsets = (x - means[part.labels, None]).flatten(0, 1).double()
            scatter, dim = offsets.T @ offsets, offsets.shape[1]
            # One photo in one view has no spread to measure. The floor leaves a nearest-mean rule.
            shrunk = scatter + (scatter.trace() / (len(offsets) - 1)).clamp_min(1e-2) * torch.eye(dim)
            return (dim * torch.linalg.solve(shrunk, means.T.double()).T).float(), means

        whole = discriminant(support)

        def fit_each(part: Support, grid: Sequence[float]) -> list[Head]:
            weight, means = whole if part is support else discriminant(part)
            weight = weight * whole[0].std(0).norm() / weight.std(0).norm()  # so that α means the same in a fold
            return [linear_head(text + alpha * weight, -alpha * (weight * means).sum(1) / 2) for alpha in grid]

        return tuned(fit_each, [10 ** (power / 2) for power in range(-8, 3)], 1e-3, support)


def _text_weight(texts: Tensor, support: Support) -> Tensor:
    """Text logits as weights on the joint embedding, whose first part is the backbone's, scaled down."""
    parts = [value.shape[-1] for name, value in support.features.items() if name.endswith("embedding")]
    return F.pad(LOGIT_SCALE * len(parts) ** 0.5 * texts, (0, sum(parts) - texts.shape[1]))
