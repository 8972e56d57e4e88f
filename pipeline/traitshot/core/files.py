"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import platform
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from traitshot.core.errors import TraitshotError, first_line

HOST = f"{zlib.crc32(os.fsencode(platform.node())):08x}"
SCRATCH = re.compile(r"\.traitshot-(?P<host>[0-9a-f]{8})-(?P<process>\d{1,9})-[0-9a-f]{16}(\..*)?")
LONGEST_WRITE = 86_400  # seconds
BLOCK = 4096  # bytes


@contextmanager
def replacing(path: Path, *, in_bulk: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and move it into place if the block succeeds.

    `in_bulk` is for a folder, or one of many files, that can be made again. It does not wait for the disk.
    """
    scratch = path.with_name(f".traitshot-{HOST}-{os.getpid()}-{uuid.uuid4().hex[-16:]}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        (_sweep_once if in_bulk else sweep)(path.parent)
        yield scratch
        if not in_bulk:
            with scratch.open("rb+") as file:
                os.fsync(file.fileno())
            with suppress(OSError):
                shutil.copymode(path, scratch)
        scratch.replace(path)
    except OSError as error:
        raise TraitshotError(f"Cannot write {path}: {error.strerror or first_line(error)}.") from error
    finally:
        _remove(scratch)


def write_file(path: Path, content: str | bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def sweep(folder: Path) -> None:
    """Delete the scratch files of writers that were killed. Those of another machine are known only by their age."""
    with suppress(OSError):
        for owner in filter(None, map(SCRATCH.fullmatch, os.listdir(folder))):  # noqa: PTH208
            from psutil import pid_exists

            with suppress(OSError):
                is_old = (file := folder / owner[0]).stat().st_mtime < time.time() - LONGEST_WRITE
                if not pid_exists(int(owner["process"])) if owner["host"] == HOST else is_old:
                    _remove(file)


_sweep_once = cache(sweep)


def disk_bytes(status: os.stat_result) -> int:
    """What a file takes of the disk. Windows does not tell, so there it is whole blocks."""
    return 512 * status.st_blocks if hasattr(status, "st_blocks") else -(-status.st_size // BLOCK) * BLOCK


def _remove(scratch: Path) -> None:
    with suppress(OSError):
        (shutil.rmtree if scratch.is_dir() else os.unlink)(scratch)
