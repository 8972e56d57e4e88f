"""Remembering what suggested photos stand for.

They are chosen to differ from each other and to be hard, so cross-validation on them says little of the pile that
they came from. The store keeps a sample of that pile, by which a later fit judges itself.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd
import safetensors.torch
import torch

from traitshot.core.features import Features
from traitshot.core.store import Store, key_of
from traitshot.core.tensors import from_tensor, to_tensor
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.record import records_of

SAMPLE = 500
FEWEST_PHOTOS = 20
LEAST_CHOSEN = 0.25


class Pile(NamedTuple):
    """`features` of some of its unlabelled photos, and the share of the support set that was `chosen` from it."""

    features: Features
    chosen: float


def remember_pile(pictures: pd.Series, features: Features, suggested: Iterable[str], extractor: Extractor) -> None:
    """The sample follows from the pixel hashes, so every round on one pile shares an entry."""
    rows, encoders, store = pictures.to_numpy().argsort()[:SAMPLE], _encoders(extractor), Store("piles")
    sample = pictures.iloc[rows].tolist()
    content = {name: value[rows] for name, value in features.items()} | {"pictures": to_tensor(sample)}
    store.put(key := key_of(encoders, sample), safetensors.torch.save(content))
    for picture in suggested:
        store.put(key_of(encoders, picture), key.encode())


def recall_pile(pictures: pd.Series, extractor: Extractor) -> Pile | None:
    """The pile from which most of these labelled photos were suggested, if a fair share of them was."""
    encoders, store = _encoders(extractor), Store("piles")
    keys = Counter(key for picture in pictures if (key := store.get(key_of(encoders, picture))))
    if not keys or (chosen := keys.total() / len(pictures)) < LEAST_CHOSEN:
        return None
    if (content := store.get(keys.most_common(1)[0][0].decode())) is None:
        return None
    features = safetensors.torch.load(content)
    fresh = torch.tensor(~pd.Index(from_tensor(features.pop("pictures"))).isin(pictures))
    return Pile({name: own[fresh] for name, own in features.items()}, chosen) if fresh.sum() >= FEWEST_PHOTOS else None


def _encoders(extractor: Extractor) -> str:
    return key_of([record.model_dump(mode="json") for record in records_of(extractor)])
