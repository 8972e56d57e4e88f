"""The content-addressed store behind every expensive step. Deleting it is always safe."""

import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from traitshot.core.errors import TraitshotError
from traitshot.core.files import disk_bytes, replacing, sweep

CHECKSUM_BYTES = 4
PARTS = "[0-9a-f][0-9a-f]"
ENTRY = re.compile(r"[0-9a-f]{62}|\.[0-9a-f]{32}")  # or what a killed writer of release 0.2.0 left


def store_root() -> Path:
    """`TRAITSHOT_CACHE`, or traitshot's folder in the user's cache."""
    return Path(os.environ.get("TRAITSHOT_CACHE") or user_cache_path("traitshot")).expanduser()


def stored_kinds() -> list[str]:
    return sorted(folder.name for folder in store_root().glob("*/") if any(Store(folder.name).entries()))


def key_of(*parts: object) -> str:
    """A key for everything that decides a result. The parts must be JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class Store:
    """One kind of result, a file an entry. Several processes may read and write at once."""

    def __init__(self, kind: str) -> None:
        self.folder = store_root() / kind

    def get(self, key: str) -> bytes | None:
        """The entry, or None if it is absent, unreadable or damaged, so that the caller computes it again."""
        try:
            with self._path(key).open("rb", buffering=0) as file:
                checksum, value = file.read(CHECKSUM_BYTES), file.readall()
        except OSError:
            return None
        return value if value and checksum == _checksum(value) else None

    def put(self, key: str, value: bytes) -> None:
        """Windows refuses to replace an entry that another run has open. That entry then serves as well."""
        try:
            with replacing(self._path(key), in_bulk=True) as scratch:
                scratch.write_bytes(_checksum(value) + value)
        except TraitshotError as error:
            if not (isinstance(error.__cause__, PermissionError) and os.path.lexists(self._path(key))):
                raise

    def delete(self, key: str) -> None:
        _remove(self._path(key))

    def entries(self) -> Iterator[Path]:
        """Only files that the store wrote, in case its folder is shared with something else."""
        return (file for file in self.folder.glob(f"{PARTS}/*") if ENTRY.fullmatch(file.name))

    def prune(self, days: float) -> None:
        """Delete the entries that were written longer ago, and what killed writers left."""
        for part in self.folder.glob(PARTS):
            sweep(part)
        for entry, status in self._statuses():
            if status.st_mtime < time.time() - days * 86400:
                _remove(entry)

    def sizes(self) -> list[int]:
        return [disk_bytes(status) for _, status in self._statuses()]

    def _statuses(self) -> Iterator[tuple[Path, os.stat_result]]:
        for entry in self.entries():
            with suppress(FileNotFoundError):  # another run has deleted it
                yield entry, entry.stat()

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key[2:]


def _remove(entry: Path) -> None:
    with suppress(FileNotFoundError, PermissionError):  # on Windows, one that another run has open stays
        entry.unlink()


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(CHECKSUM_BYTES)
