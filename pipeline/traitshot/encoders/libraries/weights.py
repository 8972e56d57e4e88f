"""Loading pretrained weights, and telling one set of weights from another."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from traitshot.core.errors import TraitshotError, first_line
from traitshot.encoders.towers.assembly import SkipRandomFill

SAMPLED_VALUES = 256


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


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Build a pretrained model quickly, and explain a failure."""
    try:
        with SkipRandomFill():
            yield
    except TraitshotError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise TraitshotError(
            f"Cannot load the encoder {name!r}. Check its name and the connection to the model hub: {first_line(error)}"
        ) from error
