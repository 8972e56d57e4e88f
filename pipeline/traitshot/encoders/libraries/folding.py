"""Weights under the names of traitshot's towers, with constant factors multiplied in."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from traitshot.core.tensors import State


class Matrix(NamedTuple):
    """Stands for a linear layer. `weight` is (outputs, inputs)."""

    weight: Tensor
    bias: Tensor | None = None


def layer(name: str, module: Any, factor: Tensor | float = 1.0) -> State:
    """A layer's weight and bias, with each output multiplied by its `factor`."""
    factors = torch.as_tensor(factor).expand(len(module.weight))
    bias = torch.zeros_like(factors) if module.bias is None else module.bias * factors
    return {f"{name}.weight": module.weight * factors.view(-1, *[1] * (module.weight.ndim - 1)), f"{name}.bias": bias}


def patch_embedding(convolution: nn.Conv2d) -> State:
    """A convolution whose windows do not overlap is a matrix on (row, column, channel)."""
    return layer("embed", Matrix(convolution.weight.permute(0, 2, 3, 1).flatten(1), convolution.bias))


def scaled_queries(name: str, qkv: Any, heads: int) -> State:
    """The projection to queries, keys and values, with attention's scale in the queries."""
    width = qkv.weight.shape[1]
    return layer(name, qkv, torch.tensor([(width // heads) ** -0.5, 1, 1]).repeat_interleave(width))
