"""The content-addressed store behind every expensive step. Deleting it is always safe."""

import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from platformdirs import user_cache_path

from traitshot.core.files import replacing

CHECKSUM_BYTES = 4
ENTRY = re.compile(r"[0-9a-f]{62}|\.[0-9a-f]{32}")  # or what a killed writer left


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
        with replacing(self._path(key)) as scratch:
            scratch.write_bytes(_checksum(value) + value)

    def delete(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def entries(self) -> Iterator[Path]:
        """Only files that the store wrote, in case its folder is shared with something else."""
        return (file for file in self.folder.glob("[0-9a-f][0-9a-f]/*") if ENTRY.fullmatch(file.name))

    def prune(self, days: float) -> None:
        """Delete the entries that were written longer ago."""
        for entry in self.entries():
            if entry.stat().st_mtime < time.time() - days * 86400:
                entry.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / key[:2] / key[2:]


def _checksum(value: bytes) -> bytes:
    return zlib.crc32(value).to_bytes(CHECKSUM_BYTES)
