"""One view's features as entries of the store."""

import zlib

import numpy as np
import safetensors.torch
import torch

from traitshot.core.features import Features
from traitshot.core.store import Store, key_of


class FeatureStore:
    """The vectors share a small entry. Patches are large and seldom wanted, so each output of them has its own."""

    def __init__(self) -> None:
        self.store = Store("features")

    def put(self, key: str, features: Features) -> None:
        if vectors := [features[name] for name in sorted(features) if features[name].ndim == 1]:
            self.store.put(key_of(key, "vectors"), _packed(torch.cat(vectors).numpy()))
        for name, value in features.items():
            if value.ndim > 1:
                self.store.put(key_of(key, name), safetensors.torch.save({name: value.contiguous()}))

    def get(self, key: str, shapes: dict[str, list[int]]) -> Features | None:
        """The features of these shapes, or None if any is missing or, as earlier releases left some, not finite."""
        features: Features = {}
        if names := sorted(name for name, shape in shapes.items() if len(shape) == 1):
            if not (entry := self.store.get(key_of(key, "vectors"))) or not np.isfinite(row := _unpacked(entry)).all():
                return None
            features = dict(zip(names, torch.from_numpy(row).split([shapes[name][0] for name in names]), strict=True))
        for name in shapes.keys() - features.keys():
            if not (entry := self.store.get(key_of(key, name))):
                return None
            features |= safetensors.torch.load(entry)
        return features


def _packed(halves: np.ndarray) -> bytes:
    """Without loss. The high bytes hold the exponents, which vary little, so they compress well apart from the low."""
    low, high = halves.view(np.uint8).reshape(-1, 2).T
    huffman = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)
    first_block = huffman.compress(low.tobytes()) + huffman.flush(zlib.Z_BLOCK)
    return first_block + huffman.compress(high.tobytes()) + huffman.flush()


def _unpacked(entry: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(entry), np.uint8).reshape(2, -1).T.flatten().view(np.float16)
