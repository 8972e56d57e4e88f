"""Storing an ONNX graph's weights in fewer bits. A runtime turns them back into fp32 to compute."""

import math

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

BYTES_PER_WEIGHT = {"fp32": 4.0, "fp16": 2.0, "int8": 1.02}
GROUP = 256  # neighbouring weights that share one int8 scale
LEAST_FOR_FP16 = 2**14  # smaller tensors save little, and hold the sensitive norms, means and scales
LEAST_FOR_INT8 = 2**17

node = helper.make_node


def compress(graph: GraphProto, precision: str) -> None:
    if precision == "fp32":
        return
    # Position embeddings are added, and have outliers: in int8, SigLIP 2's take its cosine with the original to 0.9.
    added = {name for step in graph.node if step.op_type == "Add" for name in step.input}
    for tensor in list(graph.initializer):
        if tensor.data_type not in (TensorProto.FLOAT, TensorProto.FLOAT16) or math.prod(tensor.dims) < LEAST_FOR_FP16:
            continue
        weight = numpy_helper.to_array(tensor)
        if not np.abs(weight).max() < np.finfo(np.float16).max:  # such as a mask
            continue
        fits = weight.size >= LEAST_FOR_INT8 and tensor.name not in added
        shrink = _in_int8 if precision == "int8" and fits else _in_fp16
        parts, steps = shrink(tensor.name, weight, tensor.data_type)
        first, *others = (numpy_helper.from_array(value, name) for name, value in parts.items())
        tensor.CopyFrom(first)
        graph.initializer.extend(others)
        for place, step in enumerate(steps):
            graph.node.insert(place, step)


def _in_fp16(name: str, weight: np.ndarray, kind: int) -> tuple[dict[str, np.ndarray], list[NodeProto]]:
    return {f"{name}.fp16": weight.astype(np.float16)}, [node("Cast", [f"{name}.fp16"], [name], to=kind)]


def _in_int8(name: str, weight: np.ndarray, kind: int) -> tuple[dict[str, np.ndarray], list[NodeProto]]:
    """A group's length divides the number of weights, so the graph needs no padding.

    onnxruntime runs DequantizeLinear when a weight is needed. A Cast and a Mul it would work out at once, and keep.
    """
    length = next(length for length in range(GROUP, 0, -1) if weight.size % length == 0)
    groups = weight.astype(np.float32).reshape(-1, length)
    scales = np.abs(groups).max(1).clip(min=1e-12) / 127
    levels = (groups / scales[:, None]).round().astype(np.int8)
    arrays = {"int8": levels, "scales": scales, "shape": np.array(weight.shape)}
    rescaled = [
        node("DequantizeLinear", [f"{name}.int8", f"{name}.scales"], [f"{name}.groups"], axis=0),
        node("Reshape", [f"{name}.groups", f"{name}.shape"], [f"{name}.fp32"]),
        node("Cast", [f"{name}.fp32"], [name], to=kind),
    ]
    return {f"{name}.{part}": value for part, value in arrays.items()}, rescaled
