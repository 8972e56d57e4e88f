"""The one exception that users are meant to see."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from traitshot.core.text import printable


class TraitshotError(ValueError):
    """A problem that the user can fix. The message is one line: the thing, the cause and what to do."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, quoted, for an error message: `'a', 'b' and 7 more`."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def first_line(error: BaseException) -> str:
    """What a dependency's exception says, cut to fit inside a one-line message."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def is_out_of_memory(error: RuntimeError) -> bool:
    """CUDA has a type of its own for this, and MPS only a message."""
    return type(error).__name__ == "OutOfMemoryError" or "out of memory" in str(error)


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """End a command with one line, not a traceback, if the fault lies in its input or its surroundings."""
    try:
        yield
    except TraitshotError as error:
        sys.exit(printable(f"Error: {error}"))
    except BrokenPipeError:
        raise
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}." if error.filename else f"Error: {first_line(error)}")
