"""From image files to features, encoding only the views that the store lacks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch

from traitshot.config.settings import Settings
from traitshot.core.console import logger, progress
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.core.store import Store, key_of
from traitshot.data.images import UnreadableImage, digest_of, load_image, reason_for
from traitshot.data.views import Preprocessing, render_view
from traitshot.encoders.encoder import Encoder, encoder_named
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.spreading import spread
from traitshot.encoders.towers.pixels import PIXELS

CPU_BATCH = 8  # keeps the activations in a core's cache
ACCELERATOR_BATCH = 64

Reader = Callable[[str], bytes]


class Batch(NamedTuple):
    """For each image, why it could not be read or "", and (images, views, ...) `features` of those that could."""

    errors: list[str]
    features: Features
    encoded: int


@dataclass
class Extractor:
    """A backbone and any extra encoders, which all see the backbone's views."""

    encoders: list[Encoder]

    @classmethod
    def named(cls, backbone: str, extras: Sequence[str], runtime: Runtime) -> "Extractor":
        return cls([encoder_named(backbone, runtime, False), *(encoder_named(name, runtime, True) for name in extras)])

    @classmethod
    def of(cls, settings: Settings) -> "Extractor":
        return cls.named(settings.backbone, settings.extra_encoders, Runtime.of(settings))

    @property
    def backbone(self) -> Encoder:
        return self.encoders[0]

    @property
    def preprocessing(self) -> Preprocessing:
        assert self.backbone.spec.preprocessing is not None
        return self.backbone.spec.preprocessing

    def encode(self, pixels: torch.Tensor) -> Features:
        """Views that come from no file, (images, size, size, 3), without the store."""
        return merge([encoder.encode(pixels) for encoder in self.encoders])

    def features(self, paths: Sequence[str], read: Reader, views: int = 1, patches: bool = True) -> Iterator[Features]:
        """`batches` for images that are known to be readable, with one line on what had to be encoded."""
        encoded, remaining = 0, iter(paths)
        for batch in self.batches(paths, read, views):
            for error, path in zip(batch.errors, remaining, strict=False):
                if error:
                    raise TraitshotError(f"Cannot read {path}: {error}. It changed after it was indexed.")
            encoded += batch.encoded
            yield {name: value for name, value in batch.features.items() if patches or name != "patches"}
        logger.info(f"Encoded {encoded} image views; {len(paths) * views - encoded} came from the store.")

    def batches(
        self,
        paths: Sequence[str],
        read: Reader,
        views: int = 1,
        keep: bool = True,
        needs_extras: Callable[[Features], torch.Tensor] | None = None,
    ) -> Iterator[Batch]:
        """The images' features in order, in flat memory. Without `keep`, the store is only read."""
        runtime = self.backbone.runtime
        size = max(1, (CPU_BATCH if runtime.device.type == "cpu" else ACCELERATOR_BATCH) // views)
        recipes = [key_of(encoder.key, self.preprocessing) for encoder in self.encoders]
        work = partial(self._batch, read=read, views=views, recipes=recipes, keep=keep)
        with progress("Encoding images", len(paths), "image") as bar:
            for batch in spread(work, [paths[at : at + size] for at in range(0, len(paths), size)], runtime):
                bar.update(len(batch.errors))
                yield batch

    def _batch(self, paths: Sequence[str], read: Reader, views: int, recipes: list[str], keep: bool) -> Batch:
        store = Store("features")
        errors = [""] * len(paths)
        keys: list[list[str]] = []  # by view, then by encoder
        entries: dict[str, Features] = {}
        pixels: dict[int, np.ndarray] = {}
        for place, path in enumerate(paths):
            try:
                content = read(path)
                digest = digest_of(content)
                own = [[key_of(recipe, digest, view) for recipe in recipes] for view in range(views)]
                stored = {key: store.get(key) for row in own for key in row}
                missing = [view for view, row in enumerate(own) if not all(stored[key] for key in row)]
                if missing:
                    image = load_image(content, self.preprocessing.detail)
                    pixels |= {len(keys) + v: render_view(image, self.preprocessing, v, digest) for v in missing}
            except (UnreadableImage, OSError) as error:
                errors[place] = reason_for(error)
                continue
            entries |= {key: safetensors.torch.load(entry) for key, entry in stored.items() if entry}
            keys += own

        for column, encoder in enumerate(self.encoders):
            rows = [row for row in pixels if keys[row][column] not in entries]
            fresh = encoder.encode(torch.from_numpy(np.stack([pixels[row] for row in rows]))) if rows else {}
            for position, row in enumerate(rows):
                entries[keys[row][column]] = entry = {n: v[position].contiguous() for n, v in fresh.items()}
                if keep:
                    store.put(keys[row][column], safetensors.torch.save(entry))

        merged = [merge([entries[key] for key in row]) for row in keys]
        names = sorted(merged[0]) if merged else []
        features = {n: torch.stack([view[n] for view in merged]).unflatten(0, (-1, views)) for n in names}
        return Batch(errors, features, len(pixels))


def merge(by_encoder: Sequence[Features]) -> Features:
    """One set of features from several encoders. Those of an extra encoder get a prefix."""
    return {
        f"extra{number}.{name}" if number and name != PIXELS else name: value
        for number, features in enumerate(by_encoder)
        for name, value in features.items()
    }
