"""The small network of a student. Its weights travel with the model, so running it needs no library and no download."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from traitshot.core.features import Features
from traitshot.core.store import key_of
from traitshot.core.tensors import State, from_tensor, snapshot, to_tensor
from traitshot.data.views import Preprocessing
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.graph.kernels import conv2d
from traitshot.encoders.libraries.names import load_named
from traitshot.encoders.loading import EncoderSpec
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.towers import Colours, ImageTower

SOURCE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
STATISTICS = "statistics"

Layer = tuple[Tensor, Tensor, Any, str]
"""A convolution's weight, bias, geometry and activation."""


class Block(NamedTuple):
    """Convolutions in a row. A `residual` block adds its input to the last one."""

    layers: list[Layer]
    residual: bool


class SmallNetwork(NamedTuple):
    """`statistics` has the mean and spread of each block's channels, and the mean of its widest layer's.

    The inner layers know colours and textures, which tell a user's classes apart far better than the last one does.
    That one's mean is the `embedding`.
    """

    blocks: list[Block]

    def __call__(self, x: Tensor, wanted: object = ()) -> Features:
        pooled = []
        for (*inner, (weight, bias, geometry, activation)), residual in self.blocks:
            shortcut = x if residual else None
            for layer in inner:
                x = conv2d(x, *layer)
            pooled += [_positions(x).mean(1)] if inner else []
            x = conv2d(x, weight, bias, geometry, activation, shortcut)
            values = _positions(x)
            mean = values.mean(1)
            pooled += [mean, (values.square().mean(1) - mean.square()).clamp_min(0).sqrt()]
        return {"embedding": mean, STATISTICS: torch.cat(pooled, 1)}

    def to(self, device: torch.device) -> "SmallNetwork":
        return self


class SmallEncoder(Encoder):
    """`state` is what `pretrained_state` gave."""

    def __init__(self, state: State, runtime: Runtime, size: int) -> None:
        dtype = torch.float32 if runtime.dtype == torch.float16 else runtime.dtype
        super().__init__(SOURCE, replace(runtime, dtype=dtype, int8=False), size)
        self.state, self.layout = state, from_tensor(state["layout"])

    @cached_property
    def spec(self) -> EncoderSpec:
        layout, widths = self.layout, []
        for block in layout["blocks"]:
            *inner, last = (len(self.state[f"{name}.bias"]) for name, _, _ in block["layers"])
            widths += [*inner[-1:], last, last]
        shapes = {"embedding": widths[-1:], STATISTICS: [sum(widths)]}
        view, colours = Preprocessing(self.size or 0), Colours(*layout["colours"])
        return EncoderSpec(layout["weights"], None, view, colours, None, shapes, [], isotropic=False)

    @property
    def image(self) -> ImageTower:
        if "image" not in self._towers:
            with self.runtime.turn():
                blocks = [
                    Block(list(map(self._layer, own["layers"])), own["residual"]) for own in self.layout["blocks"]
                ]
            self._towers["image"] = ImageTower(SmallNetwork(blocks), self.spec.colours, [STATISTICS], isotropic=False)
        return self._towers["image"]

    def _layer(self, layer: list[Any]) -> Layer:
        name, geometry, activation = layer
        weight, bias = (
            self.state[f"{name}.{x}"].to(self.runtime.device, self.runtime.dtype) for x in ("weight", "bias")
        )
        return weight, bias, geometry, activation


def pretrained_state() -> State:
    """The weights of SOURCE with each normalisation folded into its convolution, and their `layout` as JSON."""
    pretrained, state = load_named(SOURCE, None, None), State()
    model, blocks = pretrained.image.module, list[dict[str, Any]]()
    for block in [nn.Sequential(model.conv_stem, model.bn1), *(block for stage in model.blocks for block in stage)]:
        parts: list[Any] = [own for own in block.modules() if isinstance(own, nn.Conv2d | nn.BatchNorm2d)]
        layers = list[Any]()
        for convolution, norm in zip(parts[::2], parts[1::2], strict=True):
            own, name = nn.utils.fuse_conv_bn_eval(convolution, norm), f"{len(blocks)}.{len(layers)}"
            state |= snapshot(own.state_dict(), f"{name}.")
            geometry = own.stride, own.padding, own.dilation, own.groups
            layers.append((name, geometry, "relu" if isinstance(norm.act, nn.ReLU) else "none"))
        blocks.append({"layers": layers, "residual": getattr(block, "has_skip", False)})
    layout = {"weights": key_of(pretrained.weights, "folded"), "colours": pretrained.colours, "blocks": blocks}
    return state | {"layout": to_tensor(layout)}


def _positions(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1).flatten(1, 2).float()
