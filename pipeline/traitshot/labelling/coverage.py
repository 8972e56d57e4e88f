"""The photos that together stand for the most others: greedy coverage, as in MaxHerding and UHerding (Bae et al.)."""

import torch
from torch import Tensor

from traitshot.core.products import dots

SHARPNESS = 3.0
CANDIDATES = 4000
CHOICES_PER_SAMPLE = 500


def cover(points: Tensor, weights: Tensor, labelled: Tensor, count: int) -> Tensor:
    """Up to `count` rows of `points`, each of which adds most to the weighted likeness of all to their nearest label.

    `points` and `labelled` are unit vectors. A large pile is judged on samples, drawn by weight, so that time does
    not grow with its square.
    """
    generator, chosen = torch.Generator().manual_seed(0), torch.zeros(0, dtype=torch.long)
    while len(chosen) < min(count, len(points)):
        chances = weights.index_fill(0, chosen, 0)
        rows = chances.multinomial(min(CANDIDATES, len(points) - len(chosen)), generator=generator).sort().values
        drawn = 1 - (-len(rows) * chances / chances.sum()).exp() if len(rows) == CANDIDATES else torch.ones(len(points))
        covered = torch.zeros(len(rows))
        for part in torch.cat([labelled, points[chosen]]).split(CANDIDATES):
            covered = torch.cat([covered[None], _likeness(part, points[rows])]).amax(0)
        wanted = min(count - len(chosen), len(rows), CHOICES_PER_SAMPLE)
        choices = _greedy(_likeness(points[rows], points[rows]), (weights / drawn)[rows], covered, wanted)
        chosen = torch.cat([chosen, rows[choices]])
    return chosen


def _greedy(likeness: Tensor, weights: Tensor, covered: Tensor, count: int) -> list[int]:
    """A choice changes the gains only through the photos that it covers better, so only those are read again."""
    gains, choices = weights @ (likeness - covered[:, None]).clamp_min_(0), []
    for _ in range(count):
        choices.append(best := int(gains.argmax()))
        rows = (likeness[best] > covered).nonzero()[:, 0]
        before, after = covered[rows, None], likeness[best, rows, None]
        gains -= weights[rows] @ (likeness[rows].clamp_(before, after) - before)
        gains[best], covered = -torch.inf, covered.maximum(likeness[best])
    return choices


def _likeness(some: Tensor, others: Tensor) -> Tensor:
    return dots(some, others).sub_(1).mul_(SHARPNESS).exp_()
