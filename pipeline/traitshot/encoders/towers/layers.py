"""Matrix products and convolutions that finish their own activation.

On an x86 processor they call oneDNN directly, with weights that are laid out for it once. That saves a pass over
memory for each bias, sum and activation. Elsewhere, and in an export, they are torch's usual operations.
"""

from functools import cached_property
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.products import has_onednn

Activation = Literal["none", "gelu", "swish"]

ACTIVATIONS = {"none": lambda x: x, "gelu": F.gelu, "swish": F.silu}
ONEDNN = torch.ops.mkldnn


class Dense(nn.Linear):
    """A linear layer and its activation, in the precision of its weights."""

    def __init__(self, inputs: int, outputs: int, activation: Activation = "none") -> None:
        super().__init__(inputs, outputs)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if not has_onednn(x):
            return ACTIVATIONS[self.activation](super().forward(x))
        variant = "none" if self.activation == "gelu" else ""  # the exact GELU, and not its approximation
        return ONEDNN._linear_pointwise(x, self._packed, self.bias, self.activation, [], variant)

    @cached_property
    def _packed(self) -> Tensor:
        return ONEDNN._reorder_linear_weight(self.weight, 256)  # for about so many rows


class Convolution(nn.Conv2d):
    """A convolution, an optional `shortcut` added to it, and an optional ReLU, in the precision of its weights."""

    def __init__(self, inputs: int, outputs: int, kernel: int, *, stride: int = 1, relu: bool = True) -> None:
        super().__init__(inputs, outputs, kernel, stride, kernel // 2)
        self.relu = relu
        self._packed: Tensor | None = None

    def forward(self, x: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """`shortcut` may be overwritten."""
        x = x.to(self.weight.dtype)
        if not has_onednn(x):
            x = super().forward(x) if shortcut is None else super().forward(x) + shortcut
            return x.relu() if self.relu else x
        geometry = (self.padding, self.stride, self.dilation, 1)
        if self._packed is None:  # the best layout depends on the size of the map
            self._packed = ONEDNN._reorder_convolution_weight(self.weight, *geometry, [8, *x.shape[1:]])
        layer = (self._packed, self.bias, *geometry)
        activation: tuple[str, list[float], str] = ("relu" if self.relu else "none", [], "")
        if shortcut is None:
            return ONEDNN._convolution_pointwise(x, *layer, *activation)
        return ONEDNN._convolution_pointwise_.binary(shortcut.to(x.dtype), x, *layer, "add", 1.0, *activation)
