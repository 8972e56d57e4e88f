"""From image files to features, encoding only the views that the store lacks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from traitshot.config.settings import Settings
from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features, plain_view
from traitshot.data.images import UnreadableImage, reason_for
from traitshot.data.views import render_view
from traitshot.encoders.inputs import Inputs, usual_inputs
from traitshot.encoders.passes import Pass
from traitshot.encoders.photo import Photo
from traitshot.encoders.spreading import spread

CPU_BATCH = 8  # keeps the activations in a core's cache
ACCELERATOR_BATCH = 64

Reader = Callable[[str], bytes]
Gate = Callable[[Features], Tensor]


class Batch(NamedTuple):
    """For each image, why it could not be read or "", and (images, views, ...) `features` of those that could."""

    errors: list[str]
    features: Features
    encoded: int


class Extractor:
    """Some inputs' passes, of which the first is the backbone's.

    Encoders at their own sizes share one decoding. A larger view gets its own, so that it changes no other's features.
    """

    def __init__(self, passes: Sequence[Pass]) -> None:
        usual = [own for own in passes[1:] if own.encoder and not own.encoder.size]
        shared = max(own.preprocessing.detail for own in [passes[0], *usual])
        self.passes = [own._replace(detail=max(shared, own.preprocessing.detail)) for own in passes]
        self.encoders = [own.encoder for own in passes if own.encoder]
        self.backbone, self.preprocessing = self.encoders[0], passes[0].preprocessing

    @classmethod
    def of(cls, settings: Settings, inputs: Inputs | None = None) -> "Extractor":
        return cls([Pass.of(name, own, settings) for name, own in (inputs or usual_inputs(settings)).items()])

    def render(self, content: bytes) -> list[Tensor]:
        """What each pass sees of an image file, as (size, size, 3) bytes."""
        images = {detail: self.preprocessing.load(content, detail) for detail in {own.detail for own in self.passes}}
        return [torch.tensor(render_view(images[own.detail], own.preprocessing)) for own in self.passes]

    def encode(self, views: Sequence[Tensor]) -> Features:
        """Features without the store, of (images, size, size, 3) bytes for each pass, or for only the first few."""
        return _merged(own.named(own.encode(pixels)) for own, pixels in zip(self.passes, views, strict=False))

    def zeros(self, *leading: int) -> Features:
        """Features of the right names and shapes."""
        return _merged(own.named(_zeros(own, *leading)) for own in self.passes)

    def features(
        self, paths: Sequence[str], read: Reader, views: int = 1, keep: bool = True, needs_extras: Gate | None = None
    ) -> Iterator[Features]:
        """`batches` for images that are known to be readable, with one line on what had to be encoded."""
        encoded, remaining = 0, iter(paths)
        for batch in self.batches(paths, read, views, keep, needs_extras):
            for error, path in zip(batch.errors, remaining, strict=False):
                if error:
                    raise TraitshotError(f"Cannot read {path}: {error}. It changed after it was indexed.")
            encoded += batch.encoded
            yield batch.features
        logger.info(f"Encoded {encoded} image views; {len(paths) * views - encoded} came from the store.")

    def batches(
        self,
        paths: Sequence[str],
        read: Reader,
        views: int = 1,
        keep: bool = True,
        needs_extras: Gate | None = None,
    ) -> Iterator[Batch]:
        """The images' features in order, in flat memory. Without `keep`, the store is only read.

        `needs_extras` picks, from the backbone's features, the images that go on to the other passes.
        The others get zeros from them.
        """
        runtime = self.backbone.runtime
        size = max(1, (CPU_BATCH if runtime.device.type == "cpu" else ACCELERATOR_BATCH) // views)
        work = partial(self._batch, read, views, keep, needs_extras)
        with progress("Encoding images", len(paths), "image") as bar:
            for batch in spread(work, [paths[at : at + size] for at in range(0, len(paths), size)], runtime):
                bar.update(len(batch.errors))
                yield batch

    def _batch(self, read: Reader, views: int, keep: bool, gate: Gate | None, paths: Sequence[str]) -> Batch:
        errors, photos = [""] * len(paths), []
        for place, path in enumerate(paths):
            try:
                photo = Photo(read(path), self.passes, views)
                if missing := photo.missing(0):
                    photo.pixels(0, missing[0])  # here, where a fault costs only this photo
                photos.append(photo)
            except (UnreadableImage, OSError) as error:
                errors[place] = reason_for(error)
        if not photos:
            return Batch(errors, {}, 0)
        wanted = [True] * len(photos)
        features = [self._features(0, photos, wanted, keep)]
        if gate and self.passes[1:]:
            wanted = gate(plain_view(features[0])).tolist()
        features += [self._features(number, photos, wanted, keep) for number in range(1, len(self.passes))]
        return Batch(errors, _merged(features), sum(len(photo.encoded) for photo in photos))

    def _features(self, number: int, photos: list[Photo], wanted: list[bool], keep: bool) -> Features:
        """One pass's features, as (photos, views, ...)."""
        own = self.passes[number]
        if missing := [(photo, view) for photo in compress(photos, wanted) for view in photo.missing(number)]:
            fresh = own.encode(torch.from_numpy(np.stack([photo.pixels(number, view) for photo, view in missing])))
            for row, (photo, view) in enumerate(missing):
                photo.add(number, view, {name: value[row] for name, value in fresh.items()}, keep)
        zeros = _zeros(own)
        rows = [(one if wanted[row] else None) or zeros for row, p in enumerate(photos) for one in p.features[number]]
        return own.named({n: torch.stack([row[n] for row in rows]).unflatten(0, (len(photos), -1)) for n in zeros})


def _zeros(own: Pass, *leading: int) -> Features:
    return {output: torch.zeros(*leading, *shape, dtype=torch.half) for output, shape in own.shapes.items()}


def _merged(parts: Iterable[Features]) -> Features:
    return dict(sorted(item for part in parts for item in part.items()))
