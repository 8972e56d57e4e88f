"""The large matrix products that fitting and scoring spend their time in."""

import torch
from torch import Tensor
from torch.nn import functional as F

WORTH_CONVERTING = 2**27  # multiplications


def has_onednn(x: Tensor) -> bool:
    """Whether oneDNN's x86 kernels can take this tensor. On AMD they are twice as fast as the default ones."""
    if not x.is_cpu or torch.compiler.is_exporting() or not torch.backends.mkldnn.is_available():
        return False
    fits = x.dtype == torch.float32 or (x.dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return fits and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def dots(queries: Tensor, keys: Tensor) -> Tensor:
    """`queries @ keys.T`: (..., dim) and (keys, dim) -> (..., keys)."""
    if has_onednn(queries) and queries.numel() * len(keys) >= WORTH_CONVERTING:
        return F.linear(queries.to_mkldnn(), keys).to_dense()
    return queries @ keys.T
