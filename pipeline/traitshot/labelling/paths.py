"""Photos' paths as tables must hold them, to be found from any working folder, and those of files made from them."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.core.outputs import require_writable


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


def mirrored_in(folder: Path, photos: Sequence[str], ending: str) -> list[Path]:
    """A file in `folder` for each photo, in the photos' own sub-folders."""
    root = os.path.commonpath([absolute(path).parent for path in photos])
    return [folder / f"{absolute(path).relative_to(root)}{ending}" for path in photos]


def require_folder_apart(folder: Path, inputs: Iterable[Path]) -> None:
    require_writable(folder)
    if any(folder.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise TraitshotError(f"The pictures in {folder} would be taken for photos. Choose a folder outside the photos.")
