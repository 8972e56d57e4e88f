"""One view's features as entries of the store."""

import math
import zlib

import numpy as np
import safetensors.torch
import torch

from traitshot.core.features import Features
from traitshot.core.store import Store, key_of


class FeatureStore:
    """The vectors share a small entry. Patch tokens are large and seldom wanted, so they have their own."""

    def __init__(self) -> None:
        self.store = Store("features")

    def put(self, key: str, features: Features) -> None:
        vectors = torch.cat([features[name].flatten() for name in sorted(features) if name != "patches"])
        self.store.put(key_of(key, "vectors"), _packed(vectors.numpy()))
        if "patches" in features:
            self.store.put(
                key_of(key, "patches"), safetensors.torch.save({"patches": features["patches"].contiguous()})
            )

    def get(self, key: str, shapes: dict[str, list[int]]) -> Features | None:
        """The features of these shapes, or None if any is missing."""
        if (vectors := self.store.get(key_of(key, "vectors"))) is None:
            return None
        names = sorted(shapes.keys() - {"patches"})
        if not np.isfinite(values := _unpacked(vectors)).all():  # as earlier releases kept what overflowed
            return None
        parts = torch.from_numpy(values).split([math.prod(shapes[name]) for name in names])
        features = {name: part.view(shapes[name]) for name, part in zip(names, parts, strict=True)}
        if "patches" not in shapes:
            return features
        patches = self.store.get(key_of(key, "patches"))
        return None if patches is None else features | safetensors.torch.load(patches)


def _packed(halves: np.ndarray) -> bytes:
    """Without loss. The high bytes hold the exponents, which vary little, so they compress well apart from the low."""
    low, high = halves.view(np.uint8).reshape(-1, 2).T
    huffman = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    first_block = huffman.compress(low.tobytes()) + huffman.flush(zlib.Z_BLOCK)
    return first_block + huffman.compress(high.tobytes()) + huffman.flush()


def _unpacked(entry: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(entry), np.uint8).reshape(2, -1).T.flatten().view(np.float16)
