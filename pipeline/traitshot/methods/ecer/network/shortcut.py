"""A linear path from a class's words to the centre of its images, beside PVSA. The paper has none.

A few dozen base classes are too few for gradient descent to find this map well, and it has a closed form.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.methods.ecer.network.pvsa import entity_mean

RIDGE = 0.5
ALIGNED_RIDGE = 8
ALIGNMENT = 0.6


class Shortcut(nn.Module):
    """Where the words alone place each class, as a unit vector. It gives zeros until it is fitted."""

    centre: Tensor
    weight: Tensor

    def __init__(self, text_dim: int, dim: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(text_dim))
        self.register_buffer("weight", torch.zeros(text_dim, dim))

    def fit(self, semantics: Tensor, centres: Tensor, *, aligned: bool) -> None:
        """Ridge regression from (classes, branches, text_dim) to (classes, dim).

        If texts and images are `aligned` already, as CLIP's are, the fit only corrects the identity a little.
        """
        self.centre.copy_(_summary(semantics).mean(0))
        texts = self._directions(semantics)
        if aligned:
            self.weight.copy_(ALIGNMENT * torch.eye(len(self.weight)))
        gram = texts @ texts.T + (ALIGNED_RIDGE if aligned else RIDGE) * torch.eye(len(texts))
        self.weight += texts.T @ torch.linalg.solve(gram, F.normalize(centres, dim=-1) - texts @ self.weight)

    def forward(self, semantics: Tensor) -> Tensor:
        return F.normalize((self._directions(semantics) @ self.weight).float(), dim=-1)

    def _directions(self, semantics: Tensor) -> Tensor:
        return F.normalize(_summary(semantics) - self.centre, dim=-1)


def _summary(semantics: Tensor) -> Tensor:
    """The name and the entities, in equal shares."""
    return F.normalize(semantics[:, 0] + entity_mean(semantics, semantics.any(-1)), dim=-1)
