"""A model as one ONNX file, from a photo's pixels to its class probabilities."""

import json
import logging
import warnings
from functools import partial
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from torch import Tensor, nn

from traitshot.core.errors import TraitshotError
from traitshot.core.files import write_file
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime
from traitshot.methods.patch_head import PATCH_SCORES
from traitshot.model.export.compression import BYTES_PER_WEIGHT, compress
from traitshot.model.export.preprocessing import prepend_preprocessing
from traitshot.model.export.tiles import add_tiles
from traitshot.model.model import Model
from traitshot.patches.tiles import patch_features

OPSET = 18  # the first whose Resize smooths as Pillow does
MAX_BYTES = 2**31 - 2**24  # one protobuf message, less room for the graph


class Network(nn.Module):
    """The towers and the head that `predict` runs, joined. It takes one batch for each of `views`.

    A model that locates details also takes each image's tiles, and the `grid` of their patches.
    """

    def __init__(self, model: Model, extractor: Extractor) -> None:
        super().__init__()
        self.model, self.passes = model, extractor.passes
        self.towers = [own.encoder.image if own.encoder else None for own in self.passes]
        self.views = list(dict.fromkeys(own.preprocessing for own in self.passes))
        self.tiler = model.tiler(extractor.backbone.runtime) if model.locates else None
        self.towers += [self.tiler.encoder.image] if self.tiler else []

    def forward(self, views: list[Tensor]) -> tuple[Tensor, Tensor]:
        features: dict[str, Tensor] = {}
        for own, tower in zip(self.passes, self.towers, strict=False):
            pixels = views[self.views.index(own.preprocessing)]
            features |= own.named(tower(pixels, list(own.shapes)) if tower else {"pixels": pixels})
        if self.tiler and (detector := self.model.detector) and (tower := self.towers[-1]):
            (tiles, grid), blocks = views[-2:], self.tiler.blocks
            maps = detector.maps(patch_features(tower(tiles.flatten(0, 1), blocks), blocks))
            features[PATCH_SCORES] = detector.scores(maps.reshape(tiles.shape[0], -1, maps.shape[-1])[:, grid])
        return self.model.predict_proba(features)

    def count_weights(self) -> int:
        graphs = (getattr(getattr(tower, "network", None), "weights", {}) for tower in self.towers)
        return sum(value.numel() for state in [*graphs, self.model.head.state] for value in state.values())


def export_onnx(model: Model, path: Path, precision: str = "fp32") -> None:
    """`precision` is that of the stored weights. The file always computes in fp32."""
    extractor = model.extractor(Runtime.choose("cpu", "fp32"))
    network = Network(model, extractor).eval()
    if network.count_weights() * BYTES_PER_WEIGHT[precision] > MAX_BYTES:
        raise TraitshotError("This model is past the 2 GB of one ONNX file. Use --precision int8 or smaller encoders.")
    exported = _traced(network)
    compress(exported.graph, precision)
    prepend_preprocessing(exported.graph, network.views, network.tiler and partial(add_tiles, network.tiler))
    metadata = _metadata(model, [own.preprocessing for own in extractor.passes])
    onnx.helper.set_model_props(exported, {name: json.dumps(value) for name, value in metadata.items()})
    write_file(path, exported.SerializeToString())


def is_export(path: Path) -> bool:
    try:
        return any(entry.key == "unknown_below" for entry in onnx.load(path, load_external_data=False).metadata_props)
    except DecodeError:
        return False


@torch.no_grad()
def _traced(network: Network) -> onnx.ModelProto:
    example = [torch.zeros(2, view.size, view.size, 3) for view in network.views]
    shapes = [{0: "images"} for _ in example]
    if network.tiler:
        example += [torch.zeros(2, 3, network.tiler.size, network.tiler.size, 3), torch.arange(7)]
        shapes += [{0: "images", 1: "tiles"}, {0: "patches"}]
    network(example)  # a head builds its parts on first use, which must not happen inside the trace
    for library in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(library).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=[f"view{number}" for number in range(len(example))],
            output_names=["probabilities", "familiarity"],
            dynamic_shapes=(shapes,),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    graph = (exported := program.model_proto).graph
    for part in (graph, *graph.node, *graph.value_info, *graph.input, *graph.output):
        part.ClearField("metadata_props")  # stack traces, with the paths of the machine that it ran on
    return exported


def _metadata(model: Model, preprocessings: list[Preprocessing]) -> dict[str, object]:
    scalings = [{name: value for name, value in own._asdict().items() if name != "decoder"} for own in preprocessings]
    thresholds = {point.number: point.threshold for point in model.manifest.calibration.operating_points}
    return {
        "labels": [entry.label for entry in model.manifest.classes],
        "names": [entry.name for entry in model.manifest.classes],
        "thresholds": [thresholds.get(number) for number in range(len(model.labels))],
        "multi_label": model.multi_label,
        "exclusive": [number in model.manifest.calibration.exclusive for number in range(len(model.labels))],
        "unknown_below": model.manifest.calibration.unknown_below,
        "preprocessing": {
            "input": "uint8 RGB or RGBA of shape (images, height, width, 3 or 4), upright, at any size",
            "inside_the_graph": scalings[0],
            "for_extra_encoders": scalings[1:],
        },
    }
