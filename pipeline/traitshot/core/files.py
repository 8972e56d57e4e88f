"""Writing files so that a reader sees the old content or the new, never a part."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from traitshot.core.errors import TraitshotError, first_line


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise TraitshotError(f"Cannot write {path}: {error.strerror or first_line(error)}.") from error
    finally:
        with suppress(OSError):
            scratch.unlink()
