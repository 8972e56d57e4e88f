"""The one exception that users are meant to see."""

from collections.abc import Iterable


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
