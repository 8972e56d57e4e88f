"""How far a task's own support set bears out its words. The paper has no such check.

The map from words to features is learned on the base classes. Far from them it places classes at random,
and it does not know where in the space their images lie. The support set shows both faults.
"""

from torch import Tensor

CHANCE_AGREEMENT = 0.05
FULL_AGREEMENT = 0.2


def trusted(semantic: Tensor, visual: Tensor, expected: Tensor) -> Tensor:
    """The semantic term, moved to where the support images lie and scaled by its trust. All are (..., ways, dim).

    `expected` is where each class's words alone place it. The words agree with the support set by as much as
    a class's images are nearer to its own words than to those of the others.
    """
    trust = (_covariance(visual, expected) - CHANCE_AGREEMENT) / (FULL_AGREEMENT - CHANCE_AGREEMENT)
    # The images' mean is an offset that all classes share, plus the scatter of so few classes about it.
    centre, scatter = visual.mean(-2, keepdim=True), _covariance(visual, visual) / visual.shape[-2]
    shared = 1 - scatter / centre.square().sum(-1, keepdim=True).clamp_min(1e-12)
    return trust.clamp(0, 1) * (semantic + shared.clamp_min(0) * (centre - semantic.mean(-2, keepdim=True)))


def _covariance(first: Tensor, second: Tensor) -> Tensor:
    """Over the ways, and summed over the dimensions, as (..., 1, 1)."""
    products = (first - first.mean(-2, keepdim=True)) * second
    return products.sum((-2, -1), keepdim=True) / (first.shape[-2] - 1)
