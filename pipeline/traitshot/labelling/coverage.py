"""The photos that together stand for the most others (MaxHerding, Bae et al. 2024)."""

import torch
from torch import Tensor

SHARPNESS = 2.0


def cover(points: Tensor, count: int, weights: Tensor) -> Tensor:
    """Rows of the unit vectors `points`, each of which adds most to the weighted likeness of all to their nearest."""
    likeness = (SHARPNESS * (points @ points.T - 1)).exp()
    covered, chosen = torch.zeros(len(points)), []
    for _ in range(min(count, len(points))):
        gains = (likeness - covered).clamp_min(0) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = covered.maximum(likeness[chosen[-1]])
    return torch.tensor(chosen, dtype=torch.long)
