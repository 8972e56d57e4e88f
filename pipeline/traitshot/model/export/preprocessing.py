"""Each encoder's scaling and cropping as ONNX nodes, so that callers pass photos as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from traitshot.data.views import Preprocessing


class Nodes:
    """Calling it adds a node and returns its output's name. An input that is no name becomes a constant."""

    def __init__(self, graph: GraphProto) -> None:
        self.graph, self.nodes = graph, list[NodeProto]()

    def __call__(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        output = output or f"preprocessing.{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{place}" for place, value in enumerate(inputs)]
        constants = [(np.asarray(v), name) for v, name in zip(inputs, names, strict=True) if not isinstance(v, str)]
        self.graph.initializer.extend(numpy_helper.from_array(*constant) for constant in constants)
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output


def prepend_preprocessing(graph: GraphProto, views: Sequence[Preprocessing]) -> None:
    """Replace the graph's inputs, one for each view, by the one input `pixels`."""
    node = Nodes(graph)
    # Not a Transpose: onnxruntime may move one across Resize, and then misreads Resize's axes.
    planes = node("Einsum", node("Cast", "pixels", to=TensorProto.FLOAT), equation="nhwc->nchw")
    for target, view in zip(graph.input, views, strict=True):
        square = _plain_view(node, _plain_view(node, planes, view, axis=3), view, axis=2)
        node("Transpose", square, output=target.name, perm=[0, 2, 3, 1])
    for place, step in enumerate(node.nodes):
        graph.node.insert(place, step)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["images", "height", "width", 3]))


def _plain_view(node: Nodes, planes: str, view: Preprocessing, axis: int) -> str:
    """`render_view` along one axis. Pillow scales the width first, and rounds to bytes after each axis."""
    length: Any = [view.size]
    if view.resize_mode == "shortest":
        side, sides = node("Shape", "pixels", start=axis - 1, end=axis), node("Shape", "pixels", start=1, end=3)
        length = node("Div", node("Mul", side, [view.scaled_size]), node("ReduceMin", sides))
    mode = "cubic" if view.interpolation in ("bicubic", "lanczos") else "linear"
    as_pillow: dict[str, Any] = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}
    scaled = node("Resize", planes, "", "", length, axes=[axis], mode=mode, **as_pillow)
    spare = node("Cast", node("Sub", length, [view.size]), to=TensorProto.FLOAT)
    start = node("Cast", node("Round", node("Mul", spare, np.float32(0.5))), to=TensorProto.INT64)
    cropped = node("Slice", scaled, start, node("Add", start, [view.size]), [axis])
    return node("Floor", node("Clip", node("Add", cropped, np.float32(0.5)), np.float32(0), np.float32(255)))
