"""Attention for processors with bf16, where torch's fused kernel takes twice as long as two matrix products."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

SCORES_AT_ONCE = 2**19  # what stays in a core's cache


class BlockedAttention(TorchFunctionMode):
    """Inside this context, any library's unmasked bf16 attention on a CPU runs a few images at a time."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention and len(args) == 3:
            query, key, value = args
            special = kwargs.get("attn_mask") is not None or kwargs.get("is_causal") or query.shape != key.shape
            if query.is_cpu and query.dtype == torch.bfloat16 and query.ndim == 4 and not special:
                return _attend(query * (kwargs.get("scale") or query.shape[-1] ** -0.5), key, value)
        return func(*args, **kwargs)


def _attend(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Each is (images, heads, tokens, width), and `query` is already scaled."""
    images = max(1, SCORES_AT_ONCE // (query.shape[1] * query.shape[2] ** 2))
    parts = zip(query.split(images), key.split(images), value.split(images), strict=True)
    return torch.cat([(q @ k.contiguous().mT).softmax(-1) @ v for q, k, v in parts])
