"""The photos and the local weights that settings lead to, however they are listed or linked."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from traitshot.config.data import AUTO, ReadingOptions
from traitshot.core.store import Store, key_of
from traitshot.data.layouts.entry import root_of
from traitshot.data.merging import data_files


class Watched(NamedTuple):
    """`name` starts from the folder that a setting names, so it is the same in every clone."""

    name: str
    path: Path


def photo_files(data: Path | None, options: ReadingOptions = AUTO) -> list[Watched]:
    if data is None:
        return []
    root = f"{root_of(data).absolute()}{os.sep}"
    files = data_files(data, options)
    return [Watched(str(file.absolute()).removeprefix(root).replace(os.sep, "/"), file) for file in files]


def weight_files(*encoders: str) -> list[Watched]:
    """The files of those encoders whose name is a local path, or ends in one after a colon."""
    places = [Path(place) for name in encoders for place in {name, name.partition(":")[2]} if place]
    files = [file for place in places for file in [place, *sorted(place.glob("*"))] if file.is_file()]
    return [Watched(file.name, file) for file in files]


def content_digest(files: Sequence[Watched]) -> str:
    """Changes with the files' names and bytes, and not with their times. They are read only when a time changes."""
    store, key = Store("digests"), key_of([(name, str(path.absolute()), _state(path)) for name, path in files])
    if (entry := store.get(key)) is None:
        store.put(key, entry := key_of([(name, _digest(path)) for name, path in files]).encode())
    return entry.decode()


def _state(path: Path) -> tuple[int, ...] | None:
    """The change time also shows a file that was replaced by one of the same size and date."""
    with suppress(OSError, ValueError):
        stat = path.stat()
        return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return None


def _digest(path: Path) -> str | None:
    with suppress(OSError, ValueError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
