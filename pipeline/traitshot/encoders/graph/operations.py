"""All that a graph may name. A store can be shared, so its graphs get arithmetic on tensors and nothing else."""

import operator
from collections.abc import Callable
from typing import Any

import torch

from traitshot.encoders.graph import int8, kernels

ATEN = """
    __and__ _unsafe_view abs adaptive_avg_pool1d adaptive_avg_pool2d add addcmul alias all amax any arange argmax
    argsort avg_pool2d baddbmm batch_norm bmm cat chunk clamp clamp_min clone contiguous conv1d conv2d copy cos cumsum
    detach div einsum embedding eq erf exp expand expand_as fill flatten flip full full_like gather ge gelu group_norm
    gt hardsigmoid hardswish hardtanh index index_select layer_norm le leaky_relu linalg_vector_norm linear log lt mT
    masked_fill matmul max max_pool2d mean mish mul narrow ne neg new_ones new_zeros ones ones_like pad permute pow
    relu relu6 repeat repeat_interleave reshape rms_norm roll rsqrt rsub scaled_dot_product_attention select sigmoid
    silu sin slice softmax split split_with_sizes sqrt square squeeze stack sub sum sym_size t tanh to transpose
    type_as unbind unflatten unfold unsqueeze upsample_bicubic2d upsample_bilinear2d upsample_nearest2d var view_as
    where zero zeros zeros_like
""".split()  # noqa: SIM905
"""Each also stands for its form that works in place."""

OTHERS = {
    **{f"operator.{name}": getattr(operator, name) for name in ("getitem", "add", "sub", "mul", "floordiv")},
    **{f"kernels.{own.__name__}": own for own in (kernels.linear, kernels.conv2d, kernels.attention)},
    **{f"int8.{own.__name__}": own for own in (int8.linear, int8.quantised_tokens)},
}

CONSTANTS = {
    f"@{name}": value
    for name, value in vars(torch).items()
    if type(value) in (torch.dtype, torch.layout, torch.memory_format)
}


class UnlistedOperation(ValueError):
    pass


def operation_named(name: str) -> Callable[..., Any]:
    """Such as `kernels.linear`, or `aten.add.Tensor` with its overload."""
    match name.split("."):
        case ["aten", kind, overload] if kind in ATEN or kind.removesuffix("_") in ATEN:
            if overload in (packet := getattr(torch.ops.aten, kind)).overloads():
                return getattr(packet, overload)
        case _ if name in OTHERS:
            return OTHERS[name]
    raise UnlistedOperation(f"{name} is not among the operations that a graph may use")
