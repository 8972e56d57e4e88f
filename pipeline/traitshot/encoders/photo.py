"""One photo on its way to features: what the store has of it, and its pixels for the rest."""

from collections.abc import Sequence

import numpy as np

from traitshot.core.features import Features
from traitshot.data.images import digest_of
from traitshot.data.views import render_view
from traitshot.encoders.feature_store import FeatureStore
from traitshot.encoders.passes import Pass


class Photo:
    """`features[number][view]` is None until that pass's outputs have been read from the store or encoded."""

    def __init__(self, content: bytes, passes: Sequence[Pass], views: int) -> None:
        self.content, self.digest, self.passes, self.store = content, digest_of(content), passes, FeatureStore()
        self.keys = [own.keys(content, self.digest, views) for own in passes]
        self.features: list[list[Features | None]] = [
            [self.store.get(key, own.shapes) for key in keys] or [None] * views
            for own, keys in zip(passes, self.keys, strict=True)
        ]
        self.encoded: set[int] = set()
        self._pixels: dict[tuple[object, ...], np.ndarray] = {}

    def missing(self, number: int) -> list[int]:
        return [view for view, features in enumerate(self.features[number]) if features is None]

    def pixels(self, number: int, view: int) -> np.ndarray:
        """The first call renders every view that any pass lacks, with one decoding for each level of detail."""
        if not self._pixels:
            wanted = {(own.detail, own.preprocessing, v) for n, own in enumerate(self.passes) for v in self.missing(n)}
            for detail in {key[0] for key in wanted}:
                image = self.passes[0].preprocessing.load(self.content, detail)
                self._pixels |= {key: render_view(image, *key[1:], self.digest) for key in wanted if key[0] == detail}
            self.content = b""
        return self._pixels[self.passes[number].detail, self.passes[number].preprocessing, view]

    def add(self, number: int, view: int, features: Features, keep: bool) -> None:
        self.features[number][view] = features
        self.encoded.add(view)
        if keep and self.keys[number]:
            self.store.put(self.keys[number][view], features)
