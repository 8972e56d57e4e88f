"""A device that is too small to train on."""

from collections.abc import Iterator
from contextlib import contextmanager

from traitshot.core.errors import TraitshotError, is_out_of_memory


@contextmanager
def within_memory() -> Iterator[None]:
    """Training keeps the features on the device, so a smaller batch would not help."""
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise TraitshotError("The GPU has too little free memory to train. Use fewer views, or device=cpu.") from None
