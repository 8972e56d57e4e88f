"""The Python in a workspace: the copy of traitshot that 0.1.0 put there, and what the user wrote. None is rewritten."""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from traitshot.cli.upgrade.keeping import keep
from traitshot.cli.workspace import mark_of
from traitshot.core.resources import PROJECT


def superseded_code(folder: Path, former_stages: Collection[str]) -> list[Path]:
    """The files whose place the installed traitshot takes. Links are neither followed nor touched.

    `former_stages` names the modules that a release copied into `stages/`, beside its library in `pipeline/`.
    """
    taken = {*former_stages, *(path.stem for path in (PROJECT / "stages").glob("[!_]*"))}
    stages = [
        file
        for file in _files_under(folder / "stages")
        if file.suffix == ".py" and file.relative_to(folder / "stages").with_suffix("").parts[0] in taken
    ]
    has_library = former_stages and not (folder / "pipeline").is_symlink()
    return stages + (_files_under(folder / "pipeline/traitshot") if has_library else [])


def remove_code(folder: Path, files: list[Path], written: set[str]) -> Iterator[str]:
    """Only a file that is exactly as a release wrote it is deleted without a copy."""
    for file in files:
        name = file.relative_to(folder).as_posix()
        if mark_of(name, file.read_text(encoding="utf-8", errors="replace")) not in written:
            yield f"Your {name} no longer runs, and is now {keep(folder, file)}. See kept/README.md."
        file.unlink()


def tidy_copied_code(folder: Path) -> Iterator[str]:
    for file in _files_under(folder / "stages"):
        if file.suffix == ".py":
            yield f"Your {file.relative_to(folder).as_posix()} stays as it is. What it imports may have moved."
    for top in (top for top in (folder / "stages", folder / "pipeline") if not top.is_symlink()):
        for place, _, _ in os.walk(top, topdown=False):
            if (directory := Path(place)).name == "__pycache__":
                shutil.rmtree(directory)
            elif not any(directory.iterdir()):
                directory.rmdir()


def _files_under(top: Path) -> list[Path]:
    found = [] if top.is_symlink() else [Path(place, name) for place, _, names in os.walk(top) for name in names]
    return sorted(file for file in found if not file.is_symlink() and file.parent.name != "__pycache__")
