"""Rewriting a traced network onto the kernels, each of which absorbs the cheap operations that follow it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.operator_schemas import normalize_function
from torch.nn.utils import fuse_conv_bn_weights

from traitshot.encoders.graph import kernels

Constants = dict[Node, Any]


def fuse(graph: Graph, constants: Constants, dtype_of: Callable[[Tensor], torch.dtype]) -> None:
    divisors: dict[Node, float] = {}
    for node in graph.nodes:
        if _kind(node) == "scaled_dot_product_attention":
            _use_attention(node, constants)
        elif _kind(node) == "embedding" and (table := node.all_input_nodes[0]) in constants and node not in constants:
            constants[table] = constants[table].to(dtype_of(constants[table]))  # SigLIP 2's is 786 MB in fp32
        elif _kind(node) in ("linear", "conv2d") and node not in constants:
            layer = _arguments(node)
            if all(part is None or part in constants for part in (layer["weight"], layer["bias"])):
                _use_layer(node, constants, dtype_of(constants[layer["weight"]]), divisors)


def _use_attention(node: Node, constants: Constants) -> None:
    """In a trace, transformers passes a mask even if it hides nothing."""
    own = _arguments(node)
    mask = own["attn_mask"]
    values = constants.get(mask.args[0]) if mask and _kind(mask) == "expand" else None
    unmasked = mask is None or (values is not None and values.dtype == torch.bool and values.all())
    if unmasked and not own["is_causal"] and not own["enable_gqa"] and node.meta["val"].ndim == 4:
        node.target, node.args, node.kwargs = kernels.attention, (*node.args[:3], own["scale"]), {}


def _use_layer(node: Node, constants: Constants, dtype: torch.dtype, divisors: dict[Node, float]) -> None:
    """`divisors` has the layers whose input is too large by some factor, because a QuickGELU before them was fused."""
    layer, kwargs = _arguments(node), dict[str, Any]()
    weight, bias = constants[layer["weight"]], constants.get(layer["bias"])
    weight = weight / divisors[node] if node in divisors else weight
    if convolves := _kind(node) == "conv2d":
        kwargs["geometry"] = [layer[name] for name in ("stride", "padding", "dilation", "groups")]
        if norm := _follower(node, "batch_norm"):
            own = _arguments(norm)
            mean, variance, *affine = (constants.get(own[n]) for n in ("running_mean", "running_var", "weight", "bias"))
            weight, bias = fuse_conv_bn_weights(weight, bias, mean, variance, own["eps"], *affine)  # type: ignore[arg-type]
            _absorb(node, norm)
        if (add := _follower(node, "add")) and _follower(add, "relu") and (shortcut := _shortcut(node, add)):
            kwargs["shortcut"] = shortcut
            _absorb(node, add)
    if activation := _follower(node, "relu", "silu", "gelu"):
        kwargs["activation"] = "gelu_tanh" if activation.kwargs.get("approximate") == "tanh" else _kind(activation)
        _absorb(node, activation)
    elif quick := _quick_gelu(node):  # x sigmoid(a x) = silu(a x) / a
        slope, steps = quick
        weight, bias, kwargs["activation"] = weight * slope, None if bias is None else bias * slope, "silu"
        divisors[next(iter(steps[-1].users))] = slope
        _absorb(node, *steps)
    with node.graph.inserting_before(node):
        args = [None if own is None else _constant(node.graph, constants, own.to(dtype)) for own in (weight, bias)]
    node.target, node.args, node.kwargs = kernels.conv2d if convolves else kernels.linear, (node.args[0], *args), kwargs


def _quick_gelu(node: Node) -> tuple[float, list[Node]] | None:
    """The slope and the nodes of `node * sigmoid(slope * node)`, if only one linear layer reads that."""
    if len(node.users) != 2 or any(_kind(user) != "mul" for user in node.users):
        return None
    scaled, product = sorted(node.users)
    slope, sigmoid = scaled.args[1], _follower(scaled, "sigmoid")
    if sigmoid and isinstance(slope, float) and _follower(sigmoid, "mul") is product and _follower(product, "linear"):
        return slope, [scaled, sigmoid, product]
    return None


def _shortcut(node: Node, add: Node) -> Node | None:
    """What is added to `node`, if it is ready before `node` runs and has its shape."""
    others = [other for other in add.all_input_nodes if other < node and not add.kwargs]
    return next((other for other in others if str(other.meta["val"].shape) == str(node.meta["val"].shape)), None)


def _follower(node: Node, *kinds: str) -> Node | None:
    """The node's only reader, if it is one of these operations."""
    return next((user for user in node.users if len(node.users) == 1 and _kind(user) in kinds), None)


def _absorb(node: Node, *followers: Node) -> None:
    followers[-1].replace_all_uses_with(node)
    for follower in reversed(followers):
        node.graph.erase_node(follower)


def _constant(graph: Graph, constants: Constants, value: Tensor) -> Node:
    constants[node := graph.call_function(_constant)] = value
    return node


def _kind(node: Node) -> str:
    """`relu` for aten.relu.default and for aten.relu_.default."""
    name = str(node.target)
    return name.split(".")[1].rstrip("_") if name.startswith("aten.") and not name.endswith(".padding") else ""


def _arguments(node: Node) -> dict[str, Any]:
    """By name, with the defaults."""
    arguments: Any = normalize_function(node.target, node.args, node.kwargs, normalize_to_only_use_kwargs=True)  # type: ignore[arg-type]
    return arguments.kwargs
