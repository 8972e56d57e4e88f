"""A classifier for a user's own classes, built by a trained ECER model without any further training."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from traitshot.core.errors import TraitshotError
from traitshot.core.tensors import from_tensor, snapshot, to_tensor, under
from traitshot.ecer.backbones import build_backbone
from traitshot.ecer.folder import read_blueprint, read_network
from traitshot.ecer.image_set import ImageSet, stack_semantics
from traitshot.ecer.presets import Architecture
from traitshot.ecer.scoring import cosine_scores
from traitshot.ecer.space import Space
from traitshot.encoders.features import Features
from traitshot.encoders.runtime import Runtime
from traitshot.heads.base import Head
from traitshot.support import Support

SCALE = 10.0
PHOTOS_AT_ONCE = 32


class Needs(NamedTuple):
    """The side of the square images that a trained model reads, and the CLIP model that embeds its texts."""

    size: int
    clip: str


class ECERHead(Head):
    """`prototypes` (classes, dim), the weights under `backbone.` and `space.`, and `architecture` as JSON."""

    @cached_property
    def architecture(self) -> Architecture:
        return Architecture(**from_tensor(self.state["architecture"]))

    @cached_property
    def network(self) -> nn.ModuleDict:
        parts = {"backbone": build_backbone(self.architecture), "space": Space(self.state["prototypes"].shape[1])}
        for name, part in parts.items():
            part.load_state_dict(under(f"{name}.", self.state))
        return nn.ModuleDict(parts).eval().requires_grad_(False)

    def scores(self, features: Features) -> Tensor:
        """`pixels` is (images, size, size, 3), with values from 0 to 255."""
        queries = self.network["space"](self.network["backbone"](features["pixels"])["embedding"])
        return SCALE * cosine_scores(queries, self.state["prototypes"])


def model_needs(folder: Path) -> Needs:
    """Read from the folder's JSON alone."""
    blueprint = read_blueprint(folder)
    if blueprint.architecture.frozen:
        raise TraitshotError(
            f"{folder} was trained on frozen CLIP, which `fit` does not take. Use method=fusion, or another ecer.model."
        )
    return Needs(blueprint.architecture.size, blueprint.clip)


def ecer_head(folder: Path, support: Support, names: Tensor, entities: Sequence[Tensor]) -> ECERHead:
    """Calibrate each class's prototype from every view of its photos.

    support: `pixels` (images, views, size, size, 3). names: (classes, dim). entities: (any number, dim) a class.
    """
    size, pixels = model_needs(folder).size, support.features["pixels"]
    if pixels.shape[2:] != (size, size, 3):
        raise TraitshotError(f"{folder} reads images of {size} × {size} pixels, and got {tuple(pixels.shape[2:])}.")
    network, runtime = read_network(folder), Runtime.choose("cpu", "fp32")
    architecture, semantics = network.blueprint.architecture, stack_semantics(names, entities)

    terms = []
    for rows in torch.arange(len(support)).split(PHOTOS_AT_ONCE):
        views = ImageSet(
            {"pixels": pixels[rows].flatten(0, 1)}, support.labels[rows].repeat_interleave(pixels.shape[1])
        )
        features = network.encode(views, runtime)
        semantic = network.semantic_terms(features, torch.arange(len(views.labels)), views.labels, semantics)
        both = torch.stack([network.space(features["embedding"]), semantic], 1)
        terms.append(both.unflatten(0, (len(rows), -1)).mean(1))
    visual, semantic = support.class_means(torch.cat(terms)).unbind(1)

    weights = {name: value for name, value in network.state_dict().items() if name.startswith(("backbone.", "space."))}
    prototypes = network.prototypes(visual, semantic, support.counts[:, None])
    return ECERHead(snapshot(weights) | {"prototypes": prototypes, "architecture": to_tensor(asdict(architecture))})
