"""From image files to features, encoding only the views that the store lacks."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.config.settings import Settings
from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features, plain_view
from traitshot.data.images import UnreadableImage, load_image, reason_for
from traitshot.data.views import Preprocessing, render_view
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.photo import Photo, Recipe
from traitshot.encoders.pixels import PIXELS
from traitshot.encoders.runtime import Runtime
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
    """A backbone and any extra encoders, each with its own preprocessing under `crop`, or with the one given."""

    def __init__(self, encoders: list[Encoder], crop: str | list[Preprocessing] = "centre") -> None:
        self.encoders, self.crop, self.backbone = encoders, crop, encoders[0]

    @classmethod
    def named(cls, backbone: str, extras: Sequence[str], runtime: Runtime, crop: str = "centre") -> "Extractor":
        return cls([encoder_named(name, runtime, None) for name in dict.fromkeys([backbone, *extras])], crop)

    @classmethod
    def of(cls, settings: Settings) -> "Extractor":
        return cls.named(settings.backbone, settings.extra_encoders, Runtime.of(settings), settings.crop)

    @property
    def preprocessings(self) -> list[Preprocessing]:
        """One for each encoder. One that has none of its own sees the backbone's central square."""
        if not isinstance(self.crop, str):
            return self.crop
        shared = self.backbone.spec.preprocessing
        assert shared
        own = (encoder.spec.preprocessing for encoder in self.encoders)
        return [view.cropped(self.crop) if view else shared.cropped("centre") for view in own]

    @property
    def preprocessing(self) -> Preprocessing:
        return self.preprocessings[0]

    def recipes(self, patches: bool = False) -> list[Recipe]:
        """Only the backbone gives patch tokens."""
        detail = max(preprocessing.detail for preprocessing in self.preprocessings)
        return [
            Recipe(encoder.image_key, own, detail, encoder.shapes(patches and encoder is self.backbone))
            for encoder, own in zip(self.encoders, self.preprocessings, strict=True)
        ]

    def render(self, content: bytes) -> list[Tensor]:
        """What each encoder sees of an image file, as (size, size, 3) bytes."""
        image = load_image(content, self.recipes()[0].detail, decoder=self.preprocessing.decoder)
        return [torch.tensor(render_view(image, preprocessing)) for preprocessing in self.preprocessings]

    def encode(self, pixels: Tensor | Sequence[Tensor], patches: bool = True) -> Features:
        """Features without the store, of (images, size, size, 3) bytes for each encoder, or scaled from one for all."""
        recipes = self.recipes(patches)
        if isinstance(pixels, Tensor):
            planes = pixels.permute(0, 3, 1, 2)
            sizes = [recipe.preprocessing.size for recipe in recipes]
            pixels = [F.interpolate(planes, size, mode="bicubic", antialias=True).permute(0, 2, 3, 1) for size in sizes]
        parts = zip(self.encoders, pixels, recipes, strict=True)
        return merge([encoder.encode(own, list(recipe.shapes)) for encoder, own, recipe in parts])

    def features(self, paths: Sequence[str], read: Reader, views: int = 1, patches: bool = True) -> Iterator[Features]:
        """`batches` for images that are known to be readable, with one line on what had to be encoded."""
        encoded, remaining = 0, iter(paths)
        for batch in self.batches(paths, read, views, patches=patches):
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
        patches: bool = True,
    ) -> Iterator[Batch]:
        """The images' features in order, in flat memory. Without `keep`, the store is only read.

        `needs_extras` picks, from the backbone's features, the images that go on to the extra encoders.
        The others get zeros from them.
        """
        runtime = self.backbone.runtime
        size = max(1, (CPU_BATCH if runtime.device.type == "cpu" else ACCELERATOR_BATCH) // views)
        work = partial(self._batch, read, self.recipes(patches), views, keep, needs_extras)
        with progress("Encoding images", len(paths), "image") as bar:
            for batch in spread(work, [paths[at : at + size] for at in range(0, len(paths), size)], runtime):
                bar.update(len(batch.errors))
                yield batch

    def _batch(
        self, read: Reader, recipes: list[Recipe], views: int, keep: bool, gate: Gate | None, paths: Sequence[str]
    ) -> Batch:
        errors, photos = [""] * len(paths), []
        for place, path in enumerate(paths):
            try:
                photo = Photo(read(path), recipes, views)
                if photo.missing(0):
                    photo.pixels()  # here, where a fault costs only this photo
                photos.append(photo)
            except (UnreadableImage, OSError) as error:
                errors[place] = reason_for(error)
        if not photos:
            return Batch(errors, {}, 0)
        wanted = [True] * len(photos)
        features = [self._features(0, photos, wanted, keep)]
        if gate and self.encoders[1:]:
            wanted = gate(plain_view(features[0])).tolist()
        features += [self._features(number, photos, wanted, keep) for number in range(1, len(self.encoders))]
        return Batch(errors, dict(sorted(merge(features).items())), sum(len(photo.encoded) for photo in photos))

    def _features(self, number: int, photos: list[Photo], wanted: list[bool], keep: bool) -> Features:
        """One encoder's features, as (photos, views, ...)."""
        encoder, recipe = self.encoders[number], photos[0].recipes[number]
        chosen = {row: photo for row, photo in enumerate(photos) if wanted[row]}
        if missing := [(photo, view) for photo in chosen.values() for view in photo.missing(number)]:
            pixels = np.stack([photo.pixels()[recipe.preprocessing, view] for photo, view in missing])
            fresh = encoder.encode(torch.from_numpy(pixels), list(recipe.shapes))
            for row, (photo, view) in enumerate(missing):
                photo.add(number, view, {name: value[row] for name, value in fresh.items()}, keep)
        views = len(photos[0].features[number])
        zeros = {name: torch.zeros(shape).half() for name, shape in recipe.shapes.items()}
        rows = [(own if wanted[row] else None) or zeros for row, p in enumerate(photos) for own in p.features[number]]
        return {name: torch.stack([row[name] for row in rows]).unflatten(0, (-1, views)) for name in rows[0]}


def merge(by_encoder: Sequence[Features]) -> Features:
    """One set of features from several encoders. Those of an extra encoder get a prefix."""
    return {
        f"extra{number}.{name}" if number and name != PIXELS else name: value
        for number, features in enumerate(by_encoder)
        for name, value in features.items()
    }
