"""What a model keeps of its photos and words beside the head, to explain itself with."""

from typing import NamedTuple

from pydantic import BaseModel
from torch import Tensor


class Trait(BaseModel):
    """`score` says how far the support photos bear the trait out, from -1 to 1. It is None if they were not asked.

    `share` is its part, from 0 to 1, in the weight of its class's traits, if the head weighs them one by one.
    """

    text: str
    score: float | None = None
    share: float | None = None


class WordsVerdict(BaseModel):
    """`weight` is the words' share of the decisions, from 0 to 1, and `traits_weight` the part that is not the names'.

    The photos speak against the traits of the `contradicted` classes.
    """

    weight: float | None = None
    traits_weight: float | None = None
    contradicted: list[str] = []


class Evidence(NamedTuple):
    """What a new photo is compared with. Rows follow the manifest's classes.

    `prototypes` are joint embeddings, one per class. `photos` and `traits` lie in the backbone's space.
    """

    prototypes: Tensor
    photos: Tensor
    traits: Tensor
