"""Loading pretrained weights, and telling one set of weights from another."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import huggingface_hub.constants
from torch import nn

from traitshot.core.errors import TraitshotError, first_line
from traitshot.encoders.towers.assembly import SkipRandomFill

Loaded = TypeVar("Loaded")

SAMPLED_VALUES = 256
FAILURES = (OSError, RuntimeError, ValueError)


def fingerprint(model: nn.Module) -> str:
    """A hash of evenly spaced values from every parameter: any further training changes it."""
    digest = hashlib.sha256()
    samples = []
    for parameter in model.parameters():
        values = parameter.detach().flatten()
        samples.append(values[:: max(1, len(values) // SAMPLED_VALUES)].float().numpy().tobytes())
    for sample in sorted(samples):  # in an order that a library's renaming of layers cannot change
        digest.update(sample)
    return digest.hexdigest()[:16]


def pretrained(name: str, load: Callable[[], Loaded]) -> Loaded:
    """`load()`, which asks the hub only if something has not been downloaded yet, and explains a failure."""
    with SkipRandomFill():
        with suppress(*FAILURES), _offline():
            return load()
        try:
            return load()
        except FAILURES as error:
            raise TraitshotError(
                f"Cannot load the encoder {name!r}. Check its name and the connection to the model hub: "
                + first_line(error)
            ) from error


@contextmanager
def _offline() -> Iterator[None]:
    """open_clip passes no such option on to the hub's client."""
    before, huggingface_hub.constants.HF_HUB_OFFLINE = huggingface_hub.constants.HF_HUB_OFFLINE, True
    try:
        yield
    finally:
        huggingface_hub.constants.HF_HUB_OFFLINE = before
