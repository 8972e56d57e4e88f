"""One thing to ask an LLM."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from traitshot.llm.client import Content

T = TypeVar("T")

BETWEEN_DRAWS = "\f"


@dataclass(frozen=True)
class Sampling:
    """How a local model answers: after `examples`, which are requests and replies in turn, it goes on from `opening`.

    It does so `draws` times, for a sentence or `length` tokens, and the reply has them all, with `BETWEEN_DRAWS`.
    """

    examples: tuple[str, ...] = ()
    opening: str = ""
    draws: int = 1
    length: int = 96


@dataclass(frozen=True)
class Question(Generic[T]):
    """`parse` turns the reply into an answer or raises `UnusableReply`. A `local/` model is asked `local`, if given."""

    subject: str  # for errors: "the properties of class 'cat'"
    content: Content
    parse: Callable[[str], T]
    local: "Question[T] | None" = None
    sampling: Sampling = Sampling()
