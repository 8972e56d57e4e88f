"""A model as one ONNX file, from a photo's pixels to its class probabilities."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn

from traitshot.core.errors import TraitshotError
from traitshot.core.files import replacing
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import merge
from traitshot.encoders.runtime import Runtime
from traitshot.model.model import Model

OPSET = 18  # the first whose Resize smooths as Pillow does
MAX_BYTES = 2**31 - 2**24  # one protobuf message, less room for the graph


class Network(nn.Module):
    """The towers and the head that `predict` runs, joined."""

    def __init__(self, model: Model, towers: list[nn.Module]) -> None:
        super().__init__()
        self.towers, self.model = nn.ModuleList(towers), model

    def forward(self, framed: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.predict_proba(merge([tower(framed) for tower in self.towers]))


def export_onnx(model: Model, path: Path) -> None:
    extractor = model.extractor(Runtime.choose("cpu", "fp32"))
    network = Network(model, [encoder.image for encoder in extractor.encoders]).eval()
    if sum(value.nbytes for value in [*network.parameters(), *model.head.state.values()]) > MAX_BYTES:
        raise TraitshotError("This model is past the 2 GB that one ONNX file can hold. Use smaller encoders.")
    preprocessing = extractor.preprocessing
    example = torch.zeros(2, preprocessing.size, preprocessing.size, 3)
    network(example)  # a head builds its parts on first use, which must not happen inside the trace
    for library in ("torch.onnx", "onnxscript"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["framed"],
            output_names=["probabilities", "familiarity"],
            dynamic_shapes=({0: "images"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    exported = program.model_proto
    _drop_traces(exported.graph)
    _prepend_preprocessing(exported.graph, preprocessing)
    helper.set_model_props(
        exported, {name: json.dumps(value) for name, value in _metadata(model, preprocessing).items()}
    )
    with replacing(path) as scratch:
        scratch.write_bytes(exported.SerializeToString())


def _metadata(model: Model, preprocessing: Preprocessing) -> dict[str, object]:
    return {
        "labels": [entry.label for entry in model.manifest.classes],
        "names": [entry.name for entry in model.manifest.classes],
        "unknown_below": model.manifest.calibration.unknown_below,
        "preprocessing": {
            "input": "uint8 RGB of shape (images, height, width, 3), upright, at any size",
            "inside_the_graph": preprocessing._asdict(),
        },
    }


def _drop_traces(graph: onnx.GraphProto) -> None:
    """The exporter notes a stack trace on every node, with the paths of the machine that it ran on."""
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")


def _prepend_preprocessing(graph: onnx.GraphProto, preprocessing: Preprocessing) -> None:
    """Put the plain view's scaling and cropping in front, so that callers pass photos as they are."""
    node = helper.make_node
    steps = [
        node("Cast", ["pixels"], ["floats"], to=TensorProto.FLOAT),
        # Not a Transpose: onnxruntime may move one across Resize, and then misreads Resize's axes.
        node("Einsum", ["floats"], ["planes"], equation="nhwc->nchw"),
        node(
            "Resize",
            ["planes", "", "", "square"],
            ["scaled"],
            axes=[2, 3],
            mode="cubic" if preprocessing.interpolation == "bicubic" else "linear",
            keep_aspect_ratio_policy="not_smaller" if preprocessing.resize_mode == "shortest" else "stretch",
            antialias=1,
            cubic_coeff_a=-0.5,
            exclude_outside=1,
        ),
        node("CenterCropPad", ["scaled", "square"], ["cropped"], axes=[2, 3]),
        node("Clip", ["cropped", "black", "white"], ["clipped"]),
        node("Round", ["clipped"], ["rounded"]),
        node("Transpose", ["rounded"], ["framed"], perm=[0, 2, 3, 1]),
    ]
    constants = {"square": np.full(2, preprocessing.size, np.int64), "black": np.float32(0), "white": np.float32(255)}
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    for place, step in enumerate(steps):
        graph.node.insert(place, step)
    shape: list[str | int] = ["images", "height", "width", 3]
    graph.input[0].CopyFrom(helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape))
