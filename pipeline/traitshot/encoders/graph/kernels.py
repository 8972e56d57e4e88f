"""The three operations that encoders spend their time in, in the precision of their weights.

Where it pays, they call oneDNN with weights that are laid out for it once, and finish their own activation.
Elsewhere, and in an export, they are torch's usual operations.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.utils.weak import WeakIdKeyDictionary

ONEDNN = torch.ops.mkldnn
SCORES_AT_ONCE = 2**19  # what stays in a core's cache

# Each has its in-place function, and its name and variant in oneDNN.
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], str, str]] = {
    "none": (lambda x: x, "none", ""),
    "relu": (torch.relu_, "relu", ""),
    "silu": (torch.ops.aten.silu_, "swish", ""),
    "gelu": (torch.ops.aten.gelu_, "gelu", "none"),
    "gelu_tanh": (partial(torch.ops.aten.gelu_, approximate="tanh"), "gelu", "tanh"),
}

_packed = WeakIdKeyDictionary()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str = "none") -> Tensor:
    """With only AVX2, oneDNN's product is slower than torch's own on some processors."""
    x = x.to(weight.dtype)
    if _suits_onednn(x) and torch.backends.cpu.get_cpu_capability() == "AVX512":
        return onednn_linear(x, weight, bias, activation)
    return ACTIVATIONS[activation][0](F.linear(x, weight, bias))


def conv2d(
    x: Tensor, weight: Tensor, bias: Tensor | None, geometry: Any, activation: str = "none", shortcut: Any = None
) -> Tensor:
    """`geometry` is the stride, padding, dilation and groups. A `shortcut` is added before the activation."""
    x = x.to(weight.dtype)
    if _suits_onednn(x):
        return _onednn_conv2d(x, weight, bias, geometry, activation, shortcut)
    with torch.autocast(x.device.type, enabled=False):
        x = F.conv2d(x, weight, bias, *geometry)
    return ACTIVATIONS[activation][0](x if shortcut is None else x.add_(shortcut))


def attention(query: Tensor, key: Tensor, value: Tensor, scale: float | None = None) -> Tensor:
    """Each is (images, heads, tokens, width). In bf16 on a processor, two products are twice as fast as torch's own."""
    if not query.is_cpu or not torch.is_autocast_enabled("cpu") or torch.get_autocast_dtype("cpu") != torch.bfloat16:
        return F.scaled_dot_product_attention(query, key, value, scale=scale)
    if query.shape[1] > 1 and query.shape[1] * query.shape[2] * key.shape[2] > 4 * SCORES_AT_ONCE:  # as in a large tile
        heads = zip(query.split(1, 1), key.split(1, 1), value.split(1, 1), strict=True)
        return torch.cat([attention(q, k, v.contiguous(), scale) for q, k, v in heads], 1)
    images = max(1, SCORES_AT_ONCE // (query.shape[1] * query.shape[2] * key.shape[2]))
    query = query * (scale or query.shape[-1] ** -0.5)
    parts = zip(query.split(images), key.split(images), value.split(images), strict=True)
    return torch.cat([((q @ k.contiguous().mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in parts]).transpose(1, 2)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str) -> Tensor:
    if weight not in _packed:
        _packed[weight] = ONEDNN._reorder_linear_weight(weight, 256)  # for about so many rows
    _, name, variant = ACTIVATIONS[activation]
    return ONEDNN._linear_pointwise(x, _packed[weight], bias, name, [], variant)


def _onednn_conv2d(x: Tensor, weight: Tensor, bias: Any, geometry: Any, activation: str, shortcut: Any) -> Tensor:
    stride, padding, *rest = geometry
    if weight not in _packed:  # the best layout depends on the size of the map
        _packed[weight] = ONEDNN._reorder_convolution_weight(weight, padding, stride, *rest, [8, *x.shape[1:]])
    layer, (_, name, variant) = (_packed[weight], bias, padding, stride, *rest), ACTIVATIONS[activation]
    if shortcut is None:
        return ONEDNN._convolution_pointwise(x, *layer, name, [], variant)
    after = None if activation == "none" else name
    return ONEDNN._convolution_pointwise.binary(x, shortcut.to(x.dtype), *layer, "add", 1.0, after, [], variant)


def _suits_onednn(x: Tensor) -> bool:
    """An export passes a subclass of Tensor."""
    return type(x) is Tensor and x.is_cpu and _onednn_works(x.dtype)


@cache
def _onednn_works(dtype: torch.dtype) -> bool:
    """These operators are private to torch, so they are tried on a known sum before they are trusted."""
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    ones = partial(torch.ones, dtype=dtype)
    x, geometry = ones(1, 4, 2, 2), ([1, 1], [0, 0], [1, 1], 1)
    try:
        sums = [
            onednn_linear(ones(2, 4), ones(4, 4), ones(4), "relu"),
            _onednn_conv2d(x, ones(4, 4, 1, 1), ones(4), geometry, "relu", None),
            _onednn_conv2d(x, ones(4, 4, 1, 1), None, geometry, "relu", x),
        ]
    except (AttributeError, RuntimeError, TypeError):
        return False
    return all(bool((values == 5).all()) for values in sums)
