"""Each encoder's scaling and cropping as ONNX nodes, so that callers pass photos as they are."""

from collections.abc import Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, helper, numpy_helper

from traitshot.data.views import Preprocessing

node = helper.make_node


def prepend_preprocessing(graph: GraphProto, views: Sequence[Preprocessing]) -> None:
    """Replace the graph's inputs, one for each view, by the one input `pixels`."""
    constants: dict[str, object] = {"black": np.float32(0), "white": np.float32(255)}
    steps = [
        node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        # Not a Transpose: onnxruntime may move one across Resize, and then misreads Resize's axes.
        node("Einsum", ["floats"], ["planes"], equation="nhwc->nchw"),
    ]
    for target, view in zip(graph.input, views, strict=True):
        sides = {f"{target.name}.scaled_size": view.scaled_size, f"{target.name}.size": view.size}
        constants |= {name: np.full(2, side, np.int64) for name, side in sides.items()}
        steps += _plain_view(target.name, view)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items())
    for place, step in enumerate(steps):
        graph.node.insert(place, step)
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["images", "height", "width", 3]))


def _plain_view(name: str, view: Preprocessing) -> list[NodeProto]:
    return [
        node(
            "Resize",
            ["planes", "", "", f"{name}.scaled_size"],
            [f"{name}.scaled"],
            axes=[2, 3],
            mode="cubic" if view.interpolation in ("bicubic", "lanczos") else "linear",
            keep_aspect_ratio_policy="not_smaller" if view.resize_mode == "shortest" else "stretch",
            antialias=1,
            cubic_coeff_a=-0.5,
            exclude_outside=1,
        ),
        node("CenterCropPad", [f"{name}.scaled", f"{name}.size"], [f"{name}.cropped"], axes=[2, 3]),
        node("Clip", [f"{name}.cropped", "black", "white"], [f"{name}.clipped"]),
        node("Round", [f"{name}.clipped"], [f"{name}.rounded"]),
        node("Transpose", [f"{name}.rounded"], [name], perm=[0, 2, 3, 1]),
    ]
