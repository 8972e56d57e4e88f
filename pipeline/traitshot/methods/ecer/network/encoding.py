"""Running a backbone over a whole image set, once."""

import torch

from traitshot.core.console import progress
from traitshot.core.features import Features, gathered
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.data.image_set import ImageSet
from traitshot.methods.ecer.network.backbones import MAPS, Backbone, positions

BATCH = 64


def block_features(backbone: Backbone, pixels: torch.Tensor, grid: int) -> Features:
    """`embedding` (images, dim), and each of `MAPS` as (images, positions, width)."""
    return {name: positions(value, grid) if name in MAPS else value for name, value in backbone(pixels).items()}


@torch.no_grad()
def encoded(images: ImageSet, backbone: Backbone | None, grid: int, runtime: Runtime) -> ImageSet:
    """The images as `block_features` in half precision. A set that holds features already stays as it is."""
    if backbone is None or "pixels" not in images.inputs:
        return images

    def encode(pixels: torch.Tensor) -> Features:
        with runtime.autocast():
            features = block_features(backbone, pixels.to(runtime.device), grid)
        bar.update(len(pixels))
        return {name: value.half().cpu() for name, value in features.items()}

    backbone.to(runtime.device).eval()
    with progress("Encoding images", count := len(images.labels), "image") as bar:
        bar.leave = False
        return ImageSet(gathered(map(encode, images.inputs["pixels"].split(BATCH)), count), images.labels)
