"""Running a backbone over a whole image set, once."""

import torch

from traitshot.core.console import progress
from traitshot.ecer.backbones import MAPS, Backbone, positions
from traitshot.ecer.image_set import ImageSet
from traitshot.encoders.features import Features, gathered
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.spreading import in_streams

BATCH = 64


def block_features(backbone: Backbone, pixels: torch.Tensor, grid: int) -> Features:
    """`embedding` (images, dim), and each of `MAPS` as (images, positions, width)."""
    return {name: positions(value, grid) if name in MAPS else value for name, value in backbone(pixels).items()}


def encoded(images: ImageSet, backbone: Backbone | None, grid: int, runtime: Runtime) -> ImageSet:
    """The images as `block_features` in half precision. A set that holds features already stays as it is."""
    if backbone is None or "pixels" not in images.inputs:
        return images

    def encode(pixels: torch.Tensor) -> Features:
        with runtime.turn(), torch.no_grad(), runtime.autocast():
            features = block_features(backbone, pixels.to(runtime.device), grid)
            halves = {name: value.half().cpu() for name, value in features.items()}
        bar.update(len(pixels))
        return halves

    backbone.to(runtime.device).eval()
    with progress("Encoding images", count := len(images.labels), "image") as bar:
        bar.leave = False
        batches = in_streams(encode, images.inputs["pixels"].split(BATCH), runtime.device.type == "cpu")
        return ImageSet(gathered(batches, count), images.labels)
