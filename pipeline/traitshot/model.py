"""A classifier with all that it needs to predict and to explain itself."""

from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import pandas as pd
import safetensors.torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from traitshot.config.settings import Method
from traitshot.core.errors import TraitshotError
from traitshot.core.manifests import damaged
from traitshot.data.thumbnails import PICTURE_DIGITS
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.features import Features
from traitshot.encoders.runtime import Runtime
from traitshot.heads.base import Head, joint_prototypes
from traitshot.heads.calibration import Calibration, signs
from traitshot.methods import HEAD_TYPES, Learner, needed_by
from traitshot.model_folder import MANIFEST, read_folder, write_folder
from traitshot.support import Support
from traitshot.traits.properties import Selection
from traitshot.traits.summary import shown_traits

# Neither the data's folder nor `llm.api_base`, which may hold a key, is recorded.
RECORDED = {"shots", "seed", "views", "traits", "bct", "fusion"}


class ClassEntry(BaseModel):
    """`label` has the type that the user gave it. `photos` has each support photo's hash and file name."""

    label: str | bool | int | float
    name: str
    traits: list[str]
    photos: list[tuple[str, str]]


class EncoderEntry(BaseModel):
    name: str
    weights: str


class Manifest(BaseModel):
    """`encoders` starts with the backbone."""

    method: Method
    encoders: list[EncoderEntry]
    calibration: Calibration
    settings: dict[str, Any]
    classes: list[ClassEntry]


class Evidence(NamedTuple):
    """What a new photo is compared with, beside the head. Rows follow the manifest's classes.

    `prototypes` are joint embeddings, one a class. `photos` and `traits` lie in the backbone's space.
    """

    prototypes: Tensor
    photos: Tensor
    traits: Tensor


@dataclass
class Model:
    manifest: Manifest
    head: Head
    evidence: Evidence

    @classmethod
    def assemble(
        cls, head: Head, learner: Learner, support: Support, selection: Selection, photos: pd.DataFrame
    ) -> "Model":
        """Calibrate a fitted head and add its evidence. `photos` has a row for each of `support`, by label."""
        settings, classes = learner.settings, learner.traits.classes
        shown = shown_traits(learner.traits, selection)
        files = [PurePath(path).name for path in photos["path"]]
        entries = pd.Series(list(zip(photos["picture"].str[:PICTURE_DIGITS], files, strict=True)))
        by_label = entries.groupby(photos["label"].to_numpy()).agg(list)
        encoders = Extractor.of(needed_by(settings, settings.method)).encoders
        manifest = Manifest(
            method=settings.method,
            encoders=[EncoderEntry(name=encoder.name, weights=encoder.card.weights) for encoder in encoders],
            calibration=learner.calibrate(settings.method, head, support),
            settings=settings.model_dump(mode="json", include=RECORDED),
            classes=[
                ClassEntry(label=label, name=name, traits=shown[label], photos=by_label[label])
                for label, name in zip(classes["label"], classes["name"], strict=True)
            ],
        )
        traits = learner.traits.embeddings.of(text for entry in manifest.classes for text in entry.traits)
        evidence = Evidence(joint_prototypes(support), support.features["embedding"][:, 0], traits.half())
        return cls(manifest, head, evidence)

    @property
    def labels(self) -> list[str]:
        """The classes as text, in the order of the head's scores."""
        return [str(entry.label) for entry in self.manifest.classes]

    def judge(self, features: Features) -> tuple[Tensor, Tensor]:
        """Calibrated probabilities, (images, classes), and each image's familiarity."""
        scores, calibration = self.head.scores(features), self.manifest.calibration
        familiarity = calibration.familiarity(signs(scores, features, self.evidence.prototypes))
        return calibration.probabilities(scores), familiarity

    def has_seen(self, images: pd.DataFrame) -> pd.Series:
        seen = {picture for entry in self.manifest.classes for picture, _ in entry.photos}
        return images["picture"].str[:PICTURE_DIGITS].isin(seen)

    def extractor(self, runtime: Runtime) -> Extractor:
        """The encoders that the head was fitted on. Other weights under the same name are refused."""
        backbone, *extras = (entry.name for entry in self.manifest.encoders)
        extractor = Extractor.named(backbone, extras, runtime)
        for encoder, entry in zip(extractor.encoders, self.manifest.encoders, strict=True):
            if encoder.card.weights != entry.weights:
                raise TraitshotError(
                    f"The weights of {entry.name!r} here differ from those that the model was fitted on. "
                    "Restore those weights and run `traitshot store --prune 0`, or fit again."
                )
        return extractor

    def save(self, folder: Path) -> None:
        evidence = {f"evidence.{name}": value for name, value in self.evidence._asdict().items()}
        write_folder(folder, self.manifest.model_dump(mode="json"), bytes(Head(self.head.state | evidence)))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        content, tensors = read_folder(folder)
        try:
            manifest = Manifest.model_validate(content)
        except ValidationError:
            raise damaged(folder / MANIFEST) from None
        state = safetensors.torch.load(tensors)
        evidence = Evidence(*(state.pop(f"evidence.{name}") for name in Evidence._fields))
        photos = sum(len(entry.photos) for entry in manifest.classes)
        if (len(manifest.classes), photos) != (len(evidence.prototypes), len(evidence.photos)):
            raise damaged(folder / MANIFEST)
        return cls(manifest, HEAD_TYPES[manifest.method](state), evidence)
