"""A trained backbone with calibrated prototypes, as a classifier."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from torch import Tensor, nn
from torch.nn import functional as F

from traitshot.core.features import Features
from traitshot.core.tensors import from_tensor, under
from traitshot.methods.ecer.evaluation.scoring import cosine_scores
from traitshot.methods.ecer.network.backbones import build_backbone
from traitshot.methods.ecer.network.space import Space
from traitshot.methods.ecer.presets import Architecture
from traitshot.methods.head import Head

if TYPE_CHECKING:
    from traitshot.methods.task import Task

SCALE = 10.0


class ECERHead(Head):
    """`prototypes` (classes, dim), the weights under `backbone.` and `space.`, and `architecture` as JSON."""

    @cached_property
    def architecture(self) -> Architecture:
        return Architecture(**from_tensor(self.state["architecture"]))

    @cached_property
    def network(self) -> nn.ModuleDict:
        space = Space(self.state["prototypes"].shape[1], self.architecture.power)
        parts = {"backbone": build_backbone(self.architecture), "space": space}
        for name, part in parts.items():
            part.load_state_dict(under(f"{name}.", self.state))
        return nn.ModuleDict(parts).eval().requires_grad_(False)

    def scores(self, features: Features) -> Tensor:
        pixels, size = features["ecer.pixels"], self.architecture.size
        if pixels.shape[1] != size:  # before format 4, a model got the backbone's square
            planes = F.interpolate(pixels.float().permute(0, 3, 1, 2), size, mode="bicubic", antialias=True)
            pixels = planes.permute(0, 2, 3, 1).clamp(0, 255)
        queries = self.network["space"](self.network["backbone"](pixels)["embedding"])
        return SCALE * cosine_scores(queries, self.state["prototypes"])

    def traits_used(self, task: "Task") -> Iterable[tuple[int, str]]:
        assert task.traits
        return task.numbered(task.traits.entities.query("selected"))
