"""Running a backbone over a whole image set, once, and deciding where a set is kept.

An image set is a `Support` without the axis of views. It holds `pixels` (images, size, size, 3), or features.
"""

import torch
from torch import Tensor

from traitshot.core.console import progress
from traitshot.core.features import Features, gathered
from traitshot.data.support import Support
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.network.backbones import MAPS, Backbone, positions

BATCH = 64
GPU_SHARE = 0.25


def block_features(backbone: Backbone, pixels: Tensor, grid: int) -> Features:
    """`embedding` (images, dim), and each of `MAPS` as (images, positions, width)."""
    return {name: positions(value, grid) if name in MAPS else value for name, value in backbone(pixels).items()}


@torch.no_grad()
def encoded(images: Support, backbone: Backbone | None, grid: int, runtime: Runtime) -> Support:
    """The images as `block_features` in half precision. A set that holds features already stays as it is."""
    if backbone is None or "pixels" not in images.features:
        return images

    def encode(pixels: Tensor) -> Features:
        with runtime.autocast():
            features = block_features(backbone, pixels.to(runtime.device), grid)
        return {name: value.half() for name, value in features.items()}

    def stored(pixels: Tensor) -> Features:
        bar.update(len(pixels))
        return {name: value.to(home) for name, value in encode(pixels).items()}

    backbone.to(runtime.device).eval()
    pixels = images.features["pixels"]
    home = _home(len(images) * _size(encode(pixels[:1])), runtime.device)
    with progress("Encoding images", len(images), "image") as bar:
        bar.leave = False
        return Support(gathered(map(stored, pixels.split(BATCH)), len(images)), images.labels)


def resident(images: Support, device: torch.device) -> Support:
    """The set with its features on the GPU, if there is room. Its labels stay on the processor."""
    home = _home(_size(images.features), device)
    return Support({name: value.to(home) for name, value in images.features.items()}, images.labels)


def _home(size: int, device: torch.device) -> torch.device:
    """A GPU keeps what takes a small share of its free memory, which spares a copy at every step."""
    has_room = device.type == "cuda" and size < GPU_SHARE * torch.cuda.mem_get_info(device)[0]
    return device if has_room else torch.device("cpu")


def _size(features: Features) -> int:
    return sum(value.nbytes for value in features.values())
