"""A device that is too small to train on."""

from collections.abc import Iterator
from contextlib import contextmanager

from traitshot.core.errors import TraitshotError, is_out_of_memory


@contextmanager
def within_memory(advice: str) -> Iterator[None]:
    """Unlike encoding, training cannot take smaller batches without changing its result."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TraitshotError(f"The GPU has too little free memory to train. {advice}, or use device=cpu.") from None
