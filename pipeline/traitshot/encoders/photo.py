"""One photo on its way to features: what the store has of it, and its pixels for the rest."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import safetensors.torch

from traitshot.core.features import Features
from traitshot.core.store import Store, key_of
from traitshot.data.images import digest_of, load_image
from traitshot.data.views import Preprocessing, render_view


class Recipe(NamedTuple):
    """How one encoder sees photos. Patch tokens are large, so they have an entry of their own, if they are wanted."""

    key: str
    preprocessing: Preprocessing
    detail: int
    patches: bool

    def keys(self, digest: str, view: int) -> list[str]:
        """The store's keys of one view: that of its vectors, then that of any patches."""
        key = key_of(self.key, self.preprocessing, self.detail, digest, view)
        return [key, key_of(key, "patches")] if self.patches else [key]


class Photo:
    """`features[encoder][view]` is None until it has been read from the store or encoded."""

    def __init__(self, content: bytes, recipes: Sequence[Recipe], views: int) -> None:
        self.content, self.digest, self.recipes, self.store = content, digest_of(content), recipes, Store("features")
        self.features = [[self._stored(recipe, view) for view in range(views)] for recipe in recipes]
        self.encoded: set[int] = set()
        self._pixels: dict[tuple[Preprocessing, int], np.ndarray] = {}

    def missing(self, encoder: int) -> list[int]:
        return [view for view, features in enumerate(self.features[encoder]) if features is None]

    def pixels(self) -> dict[tuple[Preprocessing, int], np.ndarray]:
        """Every view that any encoder lacks, from one decoding."""
        if not self._pixels:
            image = load_image(self.content, self.recipes[0].detail, decoder=self.recipes[0].preprocessing.decoder)
            wanted = {(own.preprocessing, view) for n, own in enumerate(self.recipes) for view in self.missing(n)}
            self._pixels = {view: render_view(image, *view, self.digest) for view in wanted}
            self.content = b""
        return self._pixels

    def add(self, encoder: int, view: int, features: Features, keep: bool) -> None:
        self.features[encoder][view] = features
        self.encoded.add(view)
        if keep:
            for key, entry in zip(self.recipes[encoder].keys(self.digest, view), _split(features), strict=False):
                self.store.put(key, safetensors.torch.save(entry))

    def _stored(self, recipe: Recipe, view: int) -> Features | None:
        features: Features = {}
        for key in recipe.keys(self.digest, view):
            if (entry := self.store.get(key)) is None:
                return None
            features |= safetensors.torch.load(entry)
        return features


def _split(features: Features) -> Iterable[Features]:
    for patches in (False, True):
        yield {name: value.contiguous() for name, value in features.items() if (name == "patches") == patches}
