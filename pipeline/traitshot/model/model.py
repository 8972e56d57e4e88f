"""A classifier with all that it needs to predict and to explain itself."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
from pydantic import BaseModel
from torch import Tensor

from traitshot.core.features import Features
from traitshot.core.manifests import damaged
from traitshot.core.store import key_of
from traitshot.core.tensors import from_tensor, snapshot, to_tensor, under
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS
from traitshot.data.views import Preprocessing
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.record import EncoderRecord, restored, restored_encoder
from traitshot.encoders.runtime import Runtime
from traitshot.methods.head import Head
from traitshot.methods.head_files import restored_head
from traitshot.model.calibration import Calibration, ood_scores
from traitshot.model.evidence import Evidence, Trait, WordsVerdict
from traitshot.model.folder import MANIFEST, read_folder, write_folder
from traitshot.model.migrations import migrated
from traitshot.patches.detector import Detector, DetectorRecord
from traitshot.patches.tiles import Tiler

LABELS = "evidence.labels"
"""The classes in the order of the head's scores, against which the manifest is checked."""

BETWEEN_LABELS = "; "
DETECTOR = "detector."

UNUSUAL = "unusual"
"""The second class of a model that saw only good photos."""


class ClassEntry(BaseModel):
    """`label` has the type that the user gave it. `photos` has each support photo's pixel hash and file name.

    Where the label is a code, `stands_for` is the label that the photos' folders showed to be behind it.
    """

    label: str | bool | int | float
    stands_for: str = ""
    name: str
    traits: list[Trait]
    photos: list[tuple[str, str]]


class Agreement(BaseModel):
    """The `share` of held-out photos, in percent, that a student answers as its teacher does.

    The lists have the same for the photos that the teacher gives to each class, and how many groups those are.
    """

    share: float
    ci95: float
    groups: int
    class_shares: list[float]
    class_groups: list[int]


class Manifest(BaseModel):
    """`encoders` has a record for each input, and starts with the backbone's.

    `unlabelled` is the pool's size, and `pool` has its photos' pixel hashes, which the earliest models lack.
    `groups` has the hashed names that the data gave to the support photos' groups.
    A multi-label model lists a photo under each of its classes, and once in `support`. `order` has the classes'
    numbers in the order of the columns that it was given in Python.
    """

    method: str
    head_class: str
    encoders: list[EncoderRecord]
    calibration: Calibration
    words: WordsVerdict = WordsVerdict()
    unlabelled: int = 0
    settings: dict[str, Any]
    classes: list[ClassEntry]
    pool: list[str] = []
    groups: list[str] = []
    support: list[tuple[str, str]] = []
    order: list[int] = []
    detector: DetectorRecord | None = None
    agreement: Agreement | None = None

    @property
    def patches_note(self) -> str:
        """What to say beside a figure of this model, since marks are more than labels."""
        if not (own := self.detector) or not own.marks:
            return ""
        marks, photos = f"{own.marks} mark{'s' * (own.marks > 1)}", f"{own.marked} photo{'s' * (own.marked > 1)}"
        return f"Beside the labels, the model learned from {marks} on {photos}."

    @property
    def photos(self) -> list[tuple[str, str]]:
        """Each support photo once, in the order of the head's and the evidence's rows."""
        return self.support or [photo for entry in self.classes for photo in entry.photos]


def recorded_group(name: str) -> str:
    return key_of(name)[:PIXEL_HASH_DIGITS]


@dataclass
class Model:
    manifest: Manifest
    head: Head
    evidence: Evidence
    detector: Detector | None = None

    @property
    def locates(self) -> bool:
        return self.detector is not None

    @property
    def knows_only_good(self) -> bool:
        return self.detector is not None and self.detector.record.learned_from == "good"

    @property
    def labels(self) -> list[str]:
        """The classes as text, in the order of the head's scores."""
        return [str(entry.label) for entry in self.manifest.classes]

    @property
    def multi_label(self) -> bool:
        return bool(self.manifest.calibration.offsets)

    def answers(self, probabilities: Tensor) -> tuple[list[str], np.ndarray]:
        """Each image's labels as one text, and the probability that this whole answer is right."""
        chosen, labels = self.manifest.calibration.chosen(probabilities), self.labels
        confidence = probabilities.where(chosen, 1 - probabilities if self.multi_label else 1).prod(1)
        return [BETWEEN_LABELS.join(compress(labels, own)) for own in chosen.tolist()], confidence.double().numpy()

    def predict_proba(self, features: Features) -> tuple[Tensor, Tensor]:
        """Calibrated probabilities, (images, classes), and each image's familiarity."""
        scores, calibration = self.head.scores(features), self.manifest.calibration
        familiarity = calibration.familiarity(ood_scores(scores, features, self.evidence.prototypes))
        return calibration.probabilities(scores), familiarity

    def has_seen(self, images: pd.DataFrame) -> pd.Series:
        seen = {pixel_hash for pixel_hash, _ in self.manifest.photos}
        return images["picture"].str[:PIXEL_HASH_DIGITS].isin(seen)

    def extractor(self, runtime: Runtime) -> Extractor:
        return restored(self.manifest.encoders, runtime, self.head.own_backbone(runtime))

    @property
    def preprocessing(self) -> Preprocessing:
        """The backbone's, which every model with a detector records."""
        recorded = self.manifest.encoders[0].preprocessing
        assert recorded
        return Preprocessing(**dict(recorded))

    def tiler(self, runtime: Runtime) -> Tiler:
        record = self.manifest.detector
        assert record
        return Tiler(restored_encoder(record.encoder, runtime), record.scale, self.preprocessing)

    def save(self, folder: Path) -> None:
        evidence = {f"evidence.{name}": value for name, value in self.evidence._asdict().items()}
        evidence[LABELS] = to_tensor(self.labels)
        evidence |= snapshot(self.detector.state if self.detector else {}, DETECTOR)
        write_folder(folder, self.manifest.model_dump(mode="json"), bytes(Head(self.head.state | evidence)))

    @classmethod
    def load(cls, folder: Path) -> "Model":
        content, tensors = read_folder(folder)
        state = safetensors.torch.load(tensors)
        try:
            manifest = Manifest.model_validate(migrated(content, state))
            evidence = Evidence(*(state.pop(f"evidence.{name}") for name in Evidence._fields))
            labels = from_tensor(state.pop(LABELS))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise damaged(folder / MANIFEST) from None
        calibration, record = manifest.calibration, manifest.detector
        learned = {name: state.pop(DETECTOR + name) for name in under(DETECTOR, state)}
        numbers = [point.number for point in calibration.operating_points] + calibration.exclusive
        numbers += record.classes if record else []
        if (
            [str(entry.label) for entry in manifest.classes] != labels
            or (len(labels), len(manifest.photos)) != (len(evidence.prototypes), len(evidence.photos))
            or any(
                number >= len(labels)
                for number in numbers + (calibration.estimate.guessed if calibration.estimate else [])
            )
            or len(calibration.offsets) != len(labels) * bool(manifest.support)
            or (len(record.classes) if record else 0) != len(learned.get("centres", ()))
            or sorted(manifest.order) not in ([], list(range(len(labels))))
        ):
            raise damaged(folder / MANIFEST)
        head = restored_head(manifest.head_class, state, manifest.method, folder)
        return cls(manifest, head, evidence, Detector(record, learned) if record else None)
