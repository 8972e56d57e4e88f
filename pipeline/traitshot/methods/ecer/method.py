"""A classifier for a user's own classes, built by a trained ECER model without any further training."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.tensors import snapshot, to_tensor
from traitshot.data.support import Support
from traitshot.encoders.encoder import backbone_of
from traitshot.encoders.inputs import Input, Inputs, View
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.data.semantics import entity_vectors, stack_semantics
from traitshot.methods.ecer.head import ECERHead
from traitshot.methods.ecer.network.folder import read_blueprint, read_network
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.traits.rows import ENTITY
from traitshot.traits.texts import embed_descriptions, name_vectors

PHOTOS_AT_ONCE = 32


class ECERMethod(Method):
    reads_extra_encoders = False

    def inputs(self, settings: Settings) -> Inputs:
        view = View(model_needs(settings.ecer.model).size, "centre")
        return super().inputs(settings) | {"ecer": Input(None, ("pixels",), view)}

    def fit(self, task: Task) -> Head:
        assert task.traits is not None
        folder, classes, descriptions = task.settings.ecer.model, task.traits.classes, task.traits.descriptions
        clip = backbone_of(task.settings.model_copy(update={"backbone": model_needs(folder).clip}))
        own = embed_descriptions(descriptions[descriptions["kind"] == ENTITY], classes, clip)
        entities = entity_vectors(classes, task.traits.entities, own)
        return ecer_head(folder, task.support, name_vectors(classes, own), entities)


class ModelNeeds(NamedTuple):
    """The side of the square images that a trained model reads, and the CLIP model that embeds its texts."""

    size: int
    clip: str


def model_needs(folder: Path) -> ModelNeeds:
    """Read from the folder's JSON alone."""
    blueprint = read_blueprint(folder)
    if blueprint.architecture.frozen:
        raise TraitshotError(
            f"{folder} was trained on frozen CLIP, which `fit` does not take. Use method=fusion, or another ecer.model."
        )
    return ModelNeeds(blueprint.architecture.size, blueprint.clip)


def ecer_head(folder: Path, support: Support, names: Tensor, entities: Sequence[Tensor]) -> ECERHead:
    """Calibrate each class's prototype from every view of its photos.

    support: `ecer.pixels` (images, views, size, size, 3). names: (classes, dim). entities: (any number, dim) a class.
    """
    size, pixels = model_needs(folder).size, support.features["ecer.pixels"]
    if pixels.shape[2:] != (size, size, 3):
        raise TraitshotError(f"{folder} reads images of {size} × {size} pixels, and got {tuple(pixels.shape[2:])}.")
    network, runtime = read_network(folder), Runtime.choose("cpu", "fp32")
    architecture, semantics = network.blueprint.architecture, stack_semantics(names, entities)

    terms = []
    for rows in torch.arange(len(support)).split(PHOTOS_AT_ONCE):
        views = Support({"pixels": pixels[rows].flatten(0, 1)}, support.labels[rows].repeat_interleave(pixels.shape[1]))
        features = network.encode(views, runtime)
        semantic = network.semantic_terms(features, torch.arange(len(views.labels)), views.labels, semantics)
        both = torch.stack([network.space(features["embedding"]), semantic], 1)
        terms.append(both.unflatten(0, (len(rows), -1)).mean(1))
    visual, semantic = support.class_means(torch.cat(terms)).unbind(1)
    semantic = network.trusted(semantic, visual, semantics, torch.arange(len(semantics)))

    weights = {name: value for name, value in network.state_dict().items() if name.startswith(("backbone.", "space."))}
    prototypes = network.prototypes(visual, semantic, support.counts[:, None])
    return ECERHead(snapshot(weights) | {"prototypes": prototypes, "architecture": to_tensor(asdict(architecture))})
