"""The large matrix products that fitting and scoring spend their time in."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

WORTH_CONVERTING = 2**27  # multiplications
MANY_KEYS, MANY_QUERIES = 2048, 128


def has_onednn(x: Tensor) -> bool:
    """Whether oneDNN's x86 kernels can take this tensor. On AMD they are twice as fast as the default ones."""
    if not x.is_cpu or torch.compiler.is_exporting() or not torch.backends.mkldnn.is_available():
        return False
    fits = x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and _onednn_takes_bf16())
    return fits and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def has_bf16() -> bool:
    """Whether the processor multiplies in bf16, and oneDNN may use that."""
    in_hardware = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return in_hardware and _onednn_takes_bf16()


def _onednn_takes_bf16() -> bool:
    """The operator is private to torch, so a later version may lack it."""
    return getattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: False)()


def dots(queries: Tensor, keys: Tensor) -> Tensor:
    """`queries @ keys.T`: (..., dim) and (keys, dim) -> (..., keys)."""
    if has_onednn(queries) and queries.numel() * len(keys) >= WORTH_CONVERTING:
        return F.linear(queries.to_mkldnn(), keys).to_dense()
    return queries @ keys.T


def rough_dots(queries: Tensor, keys: Tensor) -> Tensor:
    """`dots` that may be off by one part in 256, as cosines with a whole support set can be.

    Many queries with many keys are multiplied in bf16 if the processor has it, which is about twice as fast.
    """
    if has_onednn(queries) and has_bf16() and len(keys) >= MANY_KEYS and queries.shape[:-1].numel() >= MANY_QUERIES:
        return F.linear(queries.bfloat16(), keys.bfloat16()).float()
    return dots(queries, keys)


def picked_dots(queries: Tensor, keys: Tensor, picks: Tensor) -> Tensor:
    """Each query with its own fixed keys: (..., dim), (keys, dim) and (..., picks) of rows -> (..., picks)."""
    if not queries.is_cpu:
        return (F.embedding(picks, keys) @ queries[..., None])[..., 0]
    return _PickedDots.apply(queries.flatten(0, -2), keys, picks.flatten(0, -2)).view(picks.shape)


class _PickedDots(torch.autograd.Function):
    """Copies no key. These products and a weighted `embedding_bag` are each other's gradient."""

    @staticmethod
    def forward(context: Any, queries: Tensor, keys: Tensor, picks: Tensor) -> Tensor:
        context.bag = lambda weights: F.embedding_bag(picks, keys, mode="sum", per_sample_weights=weights)
        with torch.enable_grad():
            weights = torch.zeros(picks.shape, requires_grad=True)
            return torch.autograd.grad((context.bag(weights) * queries.detach()).sum(), weights)[0]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return context.bag(gradient), None, None
