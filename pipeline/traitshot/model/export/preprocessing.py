"""What `load_image` and `render_view` do to a photo's pixels, as ONNX nodes, so that callers pass them as they are."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from traitshot.data.colours import GREY, NEARLY_WHITE, OUTLINE_SIDE, WHITE, WHITE_OUTLINE_SHARE
from traitshot.data.views import Preprocessing

STRIP_ROWS = 32
LUMA = np.array([0.299, 0.587, 0.114], np.float32)
FLOAT, INT64, f32 = TensorProto.FLOAT, TensorProto.INT64, np.float32


class Nodes:
    """Calling it adds a node and returns its output's name. An input that is no name becomes a constant."""

    def __init__(self, graph: GraphProto) -> None:
        self.graph, self.nodes = graph, list[NodeProto]()

    def __call__(self, operation: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        output = output or f"{self.graph.name}.preprocessing.{len(self.nodes)}"
        names = [value if isinstance(value, str) else f"{output}.{place}" for place, value in enumerate(inputs)]
        constants = [(np.asarray(v), name) for v, name in zip(inputs, names, strict=True) if not isinstance(v, str)]
        self.graph.initializer.extend(numpy_helper.from_array(*constant) for constant in constants)
        self.nodes.append(helper.make_node(operation, names, [output], **attributes))
        return output

    def prepend(self) -> None:
        for place, step in enumerate(self.nodes):
            self.graph.node.insert(place, step)


def prepend_preprocessing(
    graph: GraphProto, views: Sequence[Preprocessing], add_rest: Callable[..., None] | None = None
) -> None:
    """Replace the graph's inputs by the one input `pixels`, in RGB or RGBA.

    There is one for each view. `add_rest(nodes, backdrop, *names)` makes any others.
    """
    node = Nodes(graph)
    backdrop = node("Identity", f32(WHITE)) if views[0].decoder == 1 else _backdrop(node)
    for target, view in zip(graph.input, views, strict=False):
        narrow = narrowed(node, [view.size], partial(_scaled, view=view, axis=3), backdrop)
        square = _scaled(node, narrow, view, axis=2)
        node("Einsum", square, output=target.name, equation="nchw->nhwc")
    if add_rest:
        add_rest(node, backdrop, *(target.name for target in graph.input[len(views) :]))
    node.prepend()
    del graph.input[:]
    shape = ["images", "height", "width", "channels"]
    graph.input.append(helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape))


def narrowed(outer: Nodes, width: Any, scale: Callable[[Nodes, str], str], backdrop: str) -> str:
    """The opaque photo at the `width` that `scale` gives. A loop takes strips, so no large photo is held in floats."""
    name, value = f"strips{len(outer.nodes)}", helper.make_tensor_value_info
    number, going, done = f"{name}.number", f"{name}.going", f"{name}.done"
    inputs = [value(number, INT64, []), value(going, TensorProto.BOOL, []), value(done, FLOAT, None)]
    node = Nodes(body := helper.make_graph([], name, inputs, []))
    top = node("Mul", number, [STRIP_ROWS])
    colours, alpha = _planes(node, node("Slice", "pixels", top, node("Add", top, [STRIP_ROWS]), [1]))
    opaque = node("Add", node("Mul", node("Sub", colours, backdrop), alpha), backdrop)
    more = node("Concat", done, scale(node, opaque), axis=2)
    body.output.extend([value(node("Identity", going), TensorProto.BOOL, []), value(more, FLOAT, None)])
    node.prepend()

    strips = outer("Div", outer("Add", outer("Gather", outer("Shape", "pixels"), 1), STRIP_ROWS - 1), STRIP_ROWS)
    nothing = outer("ConstantOfShape", outer("Concat", outer("Shape", "pixels", end=1), [3, 0], width, axis=0))
    return outer("Loop", strips, True, nothing, body=body)


def _planes(node: Nodes, pixels: str) -> tuple[str, str]:
    """The colours as (images, 3, height, width), and the opacity from 0 to 1, which is 1 where there is no alpha."""
    # Not a Transpose: onnxruntime may move one across Resize, and then misreads Resize's axes.
    planes = node("Einsum", node("Cast", pixels, to=FLOAT), equation="nhwc->nchw")
    padded = node("Pad", planes, [0, 0, 0, 0, 0, 1, 0, 0], f32(255))
    return node("Slice", padded, [0], [3], [1]), node("Div", node("Slice", padded, [3], [4], [1]), f32(255))


def _backdrop(node: Nodes) -> str:
    """`backdrop_for`, as (images, 1, 1, 1)."""
    sides = node("Cast", node("Shape", "pixels", start=1, end=3), to=FLOAT)
    step = node("Max", node("Div", node("ReduceMax", sides), f32(OUTLINE_SIDE)), f32(1))
    sizes = node("Cast", node("Max", node("Round", node("Div", sides, step)), f32(1)), to=INT64)
    sample = node("Resize", "pixels", "", "", sizes, axes=[1, 2], nearest_mode="round_prefer_ceil")
    colours, alpha = _planes(node, sample)
    outline = node("Mul", alpha, node("MaxPool", node("Sub", f32(1), alpha), kernel_shape=[3, 3], pads=[1] * 4))
    brightness = node("ReduceSum", node("Mul", colours, LUMA[:, None, None]), [1])
    is_white = node("Cast", node("GreaterOrEqual", brightness, f32(NEARLY_WHITE - 0.5)), to=FLOAT)
    white, whole = (node("ReduceSum", part, [2, 3]) for part in (node("Mul", outline, is_white), outline))
    return node("Where", node("Greater", white, node("Mul", whole, f32(WHITE_OUTLINE_SHARE))), f32(GREY), f32(WHITE))


def _scaled(node: Nodes, planes: str, view: Preprocessing, axis: int) -> str:
    """`render_view` along one axis. Pillow scales the width first, and rounds to bytes after each axis."""
    length: Any = [view.size]
    if view.resize_mode == "shortest":
        side, sides = node("Shape", "pixels", start=axis - 1, end=axis), node("Shape", "pixels", start=1, end=3)
        length = node("Div", node("Mul", side, [view.scaled_size]), node("ReduceMin", sides))
    mode = "cubic" if view.interpolation in ("bicubic", "lanczos") else "linear"
    spare = node("Cast", node("Sub", length, [view.size]), to=FLOAT)
    start = node("Cast", node("Round", node("Mul", spare, f32(0.5))), to=INT64)
    return node("Slice", resized(node, planes, length, axis, mode), start, node("Add", start, [view.size]), [axis])


def resized(node: Nodes, planes: str, length: Any, axis: int, mode: str) -> str:
    """Along one axis and in whole bytes, as Pillow does it."""
    as_pillow: dict[str, Any] = {"antialias": 1, "cubic_coeff_a": -0.5, "exclude_outside": 1}
    scaled = node("Resize", planes, "", "", length, axes=[axis], mode=mode, **as_pillow)
    return node("Floor", node("Clip", node("Add", scaled, f32(0.5)), f32(0), f32(255)))
