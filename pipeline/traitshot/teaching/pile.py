"""A pile's photos, checked and encoded a few at a time, with their features kept in memory."""

import io
import random
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import pandas as pd
import torch

from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features, plain_view
from traitshot.data.checks import check_images
from traitshot.data.depth import Range
from traitshot.data.images import load_image
from traitshot.data.marks import upright_shape
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS
from traitshot.encoders.extraction import Extractor, Reader
from traitshot.methods.unlabelled.space import Space
from traitshot.model.pool import Pool

MAX_PHOTOS = 50_000
AT_A_TIME = 32
SNAPSHOT_SECONDS = 30
SAMPLE = 1000
LARGE_SIDE = 2000


class Photo(NamedTuple):
    path: str
    group: str
    digest: str
    picture: str

    @property
    def id(self) -> str:
        return self.picture[:PIXEL_HASH_DIGITS]


@dataclass(frozen=True)
class Snapshot:
    """The first `count` photos. `sample` is the pool of a quick fit, and `shared` what those fits work out once."""

    count: int
    features: Features
    space: Space
    sample: Features
    shared: dict[Any, Any] = field(default_factory=dict)


class Pile:
    """`photos` only grows, and has each readable picture once. The first `encoded` of them have features.

    The labelled photos come first and the others in a random order, so that the part which is ready stands for all.
    """

    def __init__(self, listed: pd.DataFrame, labelled: list[str], read: Reader) -> None:
        if len(listed) > MAX_PHOTOS:
            raise TraitshotError(
                f"teach holds up to {MAX_PHOTOS:,} photos, and these are {len(listed):,}. Teach it on a part of them."
            )
        self._groups = dict(zip(listed["path"], listed["group"], strict=True))
        self._waiting = list(dict.fromkeys([*labelled, *random.Random(0).sample(sorted(self._groups), len(listed))]))
        self.read, self.total, self.unreadable, self.encoded = read, len(self._waiting), 0, 0
        self.photos: list[Photo] = []
        self.rows: dict[str, int] = {}
        """Each photo's place, by its id and by its path."""
        self.snapshot: Snapshot | None = None
        self._features: Features = {}
        self._snapshot_at = 0.0
        self.size = cache(self._size)
        while self._waiting and not self.photos:
            self.check_some()

    @property
    def is_done(self) -> bool:
        return not self._waiting and len(self.photos) == (self.snapshot.count if self.snapshot else 0)

    def check_some(self) -> None:
        paths = self._waiting[:AT_A_TIME]
        for path, check in zip(paths, check_images(paths, self.read), strict=True):
            photo = Photo(path, self._groups.get(path, ""), check.digest, check.picture)
            if check.problem or photo.id in self.rows:
                self.unreadable, self.total = self.unreadable + bool(check.problem), self.total - 1
            else:
                self.photos.append(photo)
                self.rows |= dict.fromkeys([photo.id, path], len(self.photos) - 1)
        del self._waiting[:AT_A_TIME]

    def encode_checked(self, extractor: Extractor) -> None:
        for batch in extractor.features([photo.path for photo in self.photos[self.encoded :]], self.read):
            for name, value in plain_view(batch).items():
                if name not in self._features:
                    self._features[name] = value.new_empty(self.total, *value.shape[1:])
                self._features[name][self.encoded : self.encoded + len(value)] = value
            self.encoded += len(batch["embedding"])
        count, before = self.encoded, self.snapshot.count if self.snapshot else 0
        is_due = count >= 2 * before or not self._waiting or time.monotonic() > self._snapshot_at + SNAPSHOT_SECONDS
        if count > before and is_due:
            features = {name: value[:count] for name, value in self._features.items()}
            sample = {name: value[-SAMPLE:] for name, value in features.items()}
            self.snapshot, self._snapshot_at = Snapshot(count, features, Space(features), sample), time.monotonic()

    def features_of(self, paths: Iterable[str]) -> Features:
        rows = torch.tensor([self.rows[path] for path in paths], dtype=torch.long)
        return {name: value[rows] for name, value in self._features.items()}

    def pool(self, snapshot: Snapshot) -> Pool:
        """Without any photo that is here only because the table of labels names it."""
        photos = pd.DataFrame(self.photos[: snapshot.count], dtype=str)
        return Pool(photos[photos["path"].isin(self._groups)], self.read, self.features_of)

    def large(self, photo: Photo, sample_range: Range | None) -> bytes:
        """A JPEG of the photo as the model sees it, whatever its format."""
        image, file = load_image(self.read(photo.path), LARGE_SIDE // 2, sample_range=sample_range), io.BytesIO()
        image.thumbnail((LARGE_SIDE, LARGE_SIDE))
        image.save(file, "JPEG", quality=90)
        return file.getvalue()

    def _size(self, path: str) -> tuple[int, int]:
        """The upright photo's width and height."""
        return upright_shape(self.read(path))[:2]
