"""Features: what an encoder makes of images."""

from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

Value = TypeVar("Value")

Features = dict[str, Tensor]
"""Named tensors with the same leading dimensions, such as (images,) or (images, views).

`embedding` (..., dim) is the backbone's, at unit length. `encoders/inputs.py` names the others.
"""


def joined(batches: Sequence[Features]) -> Features:
    return {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}


def gathered(batches: Iterable[Features], images: int) -> Features:
    """All the batches as one, filled in place so that no second copy is ever held."""
    whole: Features = {}
    start = 0
    for batch in batches:
        for name, value in batch.items():
            if name not in whole:
                whole[name] = value.new_empty(images, *value.shape[1:])
            whole[name][start : start + len(value)] = value
        start += len(batch["embedding"])
    assert start == images
    return whole


def plain_view(features: Features) -> Features:
    """(images, views, ...) -> (images, ...): what a head scores."""
    return {name: value[:, 0] for name, value in features.items()}


def among(named: dict[str, Value], names: Container[str]) -> dict[str, Value]:
    return {name: value for name, value in named.items() if name in names}
