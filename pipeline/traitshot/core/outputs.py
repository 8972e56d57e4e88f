"""Checking where a command will write, before it starts its work."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from traitshot.core.errors import TraitshotError, some


def require_output(
    path: Path,
    suffixes: Collection[str],
    is_own: Callable[[Path], bool],
    *,
    inputs: Iterable[str | Path] = (),
    force: bool = False,
) -> None:
    """Refuse a file that cannot be written or, without `force`, one whose loss would cost the user work.

    `is_own` says whether an existing file is this command's own kind of output.
    """
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise TraitshotError(f"Cannot write {path}. End the name in {some(suffixes)}, and do not name a folder.")
    require_writable(path.parent)
    if force or not path.exists() or not path.stat().st_size:
        return
    if any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise TraitshotError(f"{path} is one of the inputs. Choose another name, or use --force to replace it.")
    try:
        replaceable = is_own(path)
    except (OSError, ValueError):
        replaceable = False
    if not replaceable:
        raise TraitshotError(
            f"{path} exists and may hold your own work. Choose another name, or use --force to replace it."
        )


def require_writable(folder: Path) -> None:
    """Refuse a folder that can be neither written nor made."""
    nearest = next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise TraitshotError(f"Cannot write into {folder}, because {nearest} is not a folder that you may write to.")
