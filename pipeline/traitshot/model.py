"""A classifier with all that it needs to predict: its head, classes, calibration and encoders' names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import safetensors.torch
from pydantic import BaseModel, ValidationError

from traitshot.config import Method, Settings
from traitshot.core.errors import TraitshotError
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.runtime import Runtime
from traitshot.heads.base import Head
from traitshot.heads.calibration import Calibration
from traitshot.methods import HEAD_TYPES
from traitshot.model_folder import MANIFEST, damaged, read_folder, write_folder

# Neither paths nor `llm.api_base`, which may hold a key, are recorded.
RECORDED = {"shots", "seed", "views", "traits", "bct", "fusion"}
PICTURE_DIGITS = 16


class ClassEntry(BaseModel):
    """`label` has the type that the user gave it. `photos` is how many the model learned from."""

    label: str | bool | int | float
    name: str
    photos: int


class EncoderEntry(BaseModel):
    name: str
    weights: str


class Manifest(BaseModel):
    """`encoders` starts with the backbone. `seen` holds hashes of the support photos, never to be scored."""

    method: Method
    encoders: list[EncoderEntry]
    classes: list[ClassEntry]
    calibration: Calibration
    settings: dict[str, Any]
    seen: list[str]


@dataclass
class Model:
    manifest: Manifest
    head: Head

    @classmethod
    def assemble(
        cls,
        head: Head,
        calibration: Calibration,
        classes: pd.DataFrame,
        support: pd.DataFrame,
        extractor: Extractor,
        settings: Settings,
    ) -> "Model":
        photos = support["label"].value_counts()
        manifest = Manifest(
            method=settings.method,
            encoders=[EncoderEntry(name=e.name, weights=e.card.weights) for e in extractor.encoders],
            classes=[
                ClassEntry(label=label, name=name, photos=int(photos[label]))
                for label, name in zip(classes["label"], classes["name"], strict=True)
            ],
            calibration=calibration,
            settings=settings.model_dump(mode="json", include=RECORDED),
            seen=sorted(support["picture"].str[:PICTURE_DIGITS]),
        )
        return cls(manifest, head)

    @property
    def labels(self) -> list[str]:
        """The classes as text, in the order of the head's scores."""
        return [str(entry.label) for entry in self.manifest.classes]

    def has_seen(self, images: pd.DataFrame) -> pd.Series:
        return images["picture"].str[:PICTURE_DIGITS].isin(self.manifest.seen)

    def extractor(self, runtime: Runtime) -> Extractor:
        """The encoders that the head was fitted on. Other weights under the same name are refused."""
        backbone, *extras = (entry.name for entry in self.manifest.encoders)
        extractor = Extractor.named(backbone, extras, runtime)
        for encoder, entry in zip(extractor.encoders, self.manifest.encoders, strict=True):
            if encoder.card.weights != entry.weights:
                raise TraitshotError(
                    f"The weights of {entry.name!r} here differ from those that the model was fitted on. "
                    "Restore those weights, or fit again."
                )
        return extractor

    def save(self, folder: Path) -> None:
        write_folder(folder, self.manifest.model_dump(mode="json"), bytes(self.head))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        content, tensors = read_folder(folder)
        try:
            manifest = Manifest.model_validate(content)
        except ValidationError:
            raise damaged(folder / MANIFEST) from None
        return cls(manifest, HEAD_TYPES[manifest.method](safetensors.torch.load(tensors)))
