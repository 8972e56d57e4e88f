"""A ridge regression from the small network's statistics to a teacher's probabilities."""

import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.core.products import dots
from traitshot.core.tensors import State
from traitshot.methods.fusion.ridge import left_out_scores
from traitshot.methods.student.head import standardised

RIDGE = 0.1  # for each view
INTERCEPT = 0.1  # the constant that the kernel adds to a cosine
LEAST_SPREAD = 0.03  # or a channel that the whole pile leaves silent would drown the others in a new photo
USUAL_FACTOR, CLASS_SPREAD = 5.0, 0.2  # from scores to logits, and how far its logarithm strays between classes


def fit_student(statistics: Tensor, probabilities: Tensor, groups: Tensor) -> tuple[State, Tensor]:
    """A StudentHead's tensors, and the scores that each photo gets from a regression without its group.

    statistics: (photos, views, dim), with the plain view first. probabilities: (photos, classes).
    """
    photos, views, _ = statistics.shape
    spread, mean = torch.std_mean(statistics.flatten(0, 1).float(), 0)
    points = standardised(statistics.flatten(0, 1), mean, spread := spread + LEAST_SPREAD)
    gram = dots(points, points).add_(INTERCEPT)
    gram.diagonal().add_(RIDGE * views)
    inverse, wanted = torch.cholesky_inverse(torch.linalg.cholesky(gram)), probabilities.repeat_interleave(views, 0)
    rows = groups.repeat_interleave(views).argsort(stable=True)
    folds = list(rows.split((views * groups.bincount()).tolist()))
    held_out = left_out_scores(inverse, wanted, folds)[rows.argsort()].unflatten(0, (photos, views))[:, 0]
    weights, (scale, offsets) = inverse @ wanted, _calibrated(held_out, probabilities)
    weight, bias = (scale * weights).T @ points, scale * INTERCEPT * weights.sum(0) + offsets
    return {"mean": mean, "spread": spread, "weight": weight.half(), "bias": bias}, scale * held_out + offsets


@torch.enable_grad()
def _calibrated(scores: Tensor, probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """Each class's factor and offset, which make logits of the scores. A regression alone neglects rare classes."""
    shared, own = torch.zeros(1, requires_grad=True), torch.zeros(2, scores.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([shared, own], max_iter=100, line_search_fn="strong_wolfe")

    def factors() -> Tensor:
        return USUAL_FACTOR * (shared + CLASS_SPREAD * own[0]).exp()

    def loss() -> Tensor:
        optimiser.zero_grad()
        misfit = F.cross_entropy(factors() * scores + own[1], probabilities, reduction="sum")
        (total := (misfit + (shared.square().sum() + own.square().sum()) / 2) / len(scores)).backward()
        return total

    optimiser.step(loss)
    return factors().detach(), own[1].detach()
