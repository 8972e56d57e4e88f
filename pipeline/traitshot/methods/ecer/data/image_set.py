"""The images of one part of a benchmark, as training and evaluation take them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from traitshot.core.features import Features


class ImageSet(NamedTuple):
    """inputs: `pixels` (images, size, size, 3), or features of (images, ...). labels: (images,), in order."""

    inputs: Features
    labels: Tensor

    def take(self, rows: Tensor) -> Features:
        return {name: value[rows] for name, value in self.inputs.items()}

    def thinned(self, most: int) -> "ImageSet":
        """The first images of each class."""
        places = torch.arange(len(self.labels)) - torch.searchsorted(self.labels, self.labels)
        return self if places.max() < most else ImageSet(self.take(places < most), self.labels[places < most])

    def tensors(self) -> list[Tensor]:
        return [*self.inputs.values(), self.labels]


def stack_semantics(names: Tensor, entities: Sequence[Tensor]) -> Tensor:
    """Each class's name and then its entities, as (classes, branches, dim). Zeros fill up the shorter lists."""
    branches = [torch.cat([name[None], own.view(-1, len(name))]) for name, own in zip(names, entities, strict=True)]
    return pad_sequence(branches, batch_first=True).float()
