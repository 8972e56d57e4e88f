"""Gaussian discriminant analysis added to zero-shot CLIP (Wang et al. 2024), with its α tuned."""

from collections.abc import Sequence

import torch
from torch import Tensor

from traitshot.data.support import Support
from traitshot.methods.baselines.heads import linear_head
from traitshot.methods.head import LOGIT_SCALE, Head, joint_embedding
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.tuning import tuned


class GDA(Method):
    needs_text = True

    def fit(self, task: Task) -> Head:
        support, text = task.support, _text_weight(task)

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


def _text_weight(task: Task) -> Tensor:
    """The mean of the encoders' zero-shot logits, as weights on the joint embedding, whose parts are scaled down."""
    features, texts = task.support.features, task.texts
    parts = [
        texts[name].names if name in texts else torch.zeros(task.support.classes, features[name].shape[-1])
        for name in sorted(features)
        if name.endswith("embedding")
    ]
    return LOGIT_SCALE * len(parts) ** 0.5 / len(texts) * torch.cat(parts, 1)
