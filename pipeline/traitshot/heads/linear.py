"""The baselines that come down to one matrix: prototypes, the linear probe and GDA."""

import warnings
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.encoders.tower import Features
from traitshot.heads.base import LOGIT_SCALE, Head, joint_embedding, tuned
from traitshot.support import ClassTexts, Support

# Multiplications a step. Below this, NumPy's and SciPy's threads fight for the cores, and take four times as long.
WORTH_THREADS = 10**10


class LinearHead(Head):
    """`weight` (classes, joint dim) and `bias` (classes,), on the joint embedding."""

    def scores(self, features: Features) -> Tensor:
        return dots(joint_embedding(features), self.state["weight"]) + self.state["bias"]


def prototype(support: Support, texts: ClassTexts) -> Head:
    """The cosine with each class's mean."""
    means = support.class_means(joint_embedding(support.features).mean(1))
    return _linear(LOGIT_SCALE / 2 * F.normalize(means, dim=-1))


def linear_probe(support: Support, texts: ClassTexts) -> Head:
    """scikit-learn's logistic regression on every view, with its `C` tuned."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    def fit(part: Support, grid: Sequence[float]) -> list[Head]:
        x = joint_embedding(part.features)
        labels, x = part.labels.repeat_interleave(x.shape[1]), x.flatten(0, 1)
        centre = x.mean(0)  # changes only how fast the solver converges
        threads = 1 if x.numel() * part.classes < WORTH_THREADS else None
        model, heads = LogisticRegression(class_weight="balanced", warm_start=True, tol=1e-5), []
        for strength in grid:
            with warnings.catch_warnings(), threadpool_limits(threads, "blas"):
                warnings.simplefilter("ignore", ConvergenceWarning)
                warnings.filterwarnings("ignore", "The number of unique classes")  # at one shot, by design
                model.set_params(C=strength).fit((x - centre).numpy(), labels.numpy())
            weight, bias = torch.tensor(model.coef_).float(), torch.tensor(model.intercept_).float()
            if part.classes == 2:  # scikit-learn keeps the second class's row only
                weight, bias = torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
            heads.append(_linear(weight, bias - weight @ centre))
        return heads

    return tuned(fit, [1.0, 10.0, 100.0, 1000.0], 10.0, support)


def gda(support: Support, texts: ClassTexts) -> Head:
    """Gaussian discriminant analysis added to zero-shot CLIP (Wang et al. 2024), with its α tuned."""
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

    def fit(part: Support, grid: Sequence[float]) -> list[Head]:
        weight, means = whole if part is support else discriminant(part)
        weight = weight * whole[0].std(0).norm() / weight.std(0).norm()  # so that α means the same in a fold
        return [_linear(text + alpha * weight, -alpha * (weight * means).sum(1) / 2) for alpha in grid]

    return tuned(fit, [10 ** (power / 2) for power in range(-8, 3)], 1e-3, support)


def _text_weight(texts: Tensor, support: Support) -> Tensor:
    """Text logits as weights on the joint embedding, whose first part is the backbone's, scaled down."""
    parts = [value.shape[-1] for name, value in support.features.items() if name.endswith("embedding")]
    return F.pad(LOGIT_SCALE * len(parts) ** 0.5 * texts, (0, sum(parts) - texts.shape[1]))


def _linear(weight: Tensor, bias: Tensor | None = None) -> Head:
    return LinearHead({"weight": weight, "bias": torch.zeros(len(weight)) if bias is None else bias})
