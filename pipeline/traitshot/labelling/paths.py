"""Photos' paths as a table must hold them, so that `fit` finds the photos from any working folder."""

import os
from collections.abc import Iterable
from pathlib import Path


def paths_from(table: Path, paths: Iterable[str]) -> list[str]:
    """`paths`, with those that start at the working folder changed to start at the folder of the file `table`."""
    folder = table.parent.resolve()

    def rebased(path: str) -> str:
        if folder == Path.cwd() or Path(path).is_absolute():
            return path
        whole = absolute(path)
        return Path(os.path.relpath(whole, folder)).as_posix() if whole.anchor == folder.anchor else str(whole)

    return list(map(rebased, paths))


def absolute(path: str) -> Path:
    """A linked photo keeps its own name, because the file behind it may have no suffix."""
    return Path(path).parent.resolve() / Path(path).name
