"""Removing the copy of the code that 0.1.0 put in a workspace, and moving over what the user wrote there."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from traitshot.cli.upgrade.imports import write_ported
from traitshot.cli.upgrade.keeping import keep
from traitshot.cli.workspace import ECER, mark_of
from traitshot.core.errors import some
from traitshot.core.resources import PROJECT
from traitshot.methods.registry import METHODS

BASELINES = "pipeline/traitshot/heads/baselines"
AS_A_METHOD = '''

from traitshot.methods.method import Method


class OwnMethod(Method):
    """Added by `traitshot init --upgrade`."""

    head = HEAD

    def fit(self, task):
        return fit(task.support, task.texts["embedding"])
'''


def remove_copied_code(folder: Path, written: set[str]) -> Iterator[str]:
    """Only a file that is exactly as 0.1.0 wrote it is deleted. Links are neither followed nor touched."""
    tops = [top for top in (folder / "pipeline", folder / "stages") if not top.is_symlink()]
    for place, _, names in [step for top in tops for step in os.walk(top, topdown=False)]:
        if (directory := Path(place)).name == "__pycache__":
            shutil.rmtree(directory)
            continue
        for file in (directory / name for name in sorted(names)):
            if not file.is_symlink() and file.with_suffix(".yaml") != folder / ECER:
                yield from _move_over(folder, file, written)
        if not any(directory.iterdir()):
            directory.rmdir()


def _move_over(folder: Path, file: Path, written: set[str]) -> Iterator[str]:
    name, text = file.relative_to(folder).as_posix(), file.read_text(encoding="utf-8", errors="replace")
    top, second = name.split("/")[:2]
    method = folder / "methods" / file.name
    is_baseline = name == f"{BASELINES}/{file.stem}.py" and file.stem[0].islower() and file.stem not in METHODS
    if mark_of(name, text) in written:
        file.unlink()
    elif is_baseline and not method.exists():
        kept = keep(folder, file)
        method.parent.mkdir(exist_ok=True)
        lost = write_ported(text + AS_A_METHOD, method) + ["texts.properties"] * (".properties" in text)
        file.unlink()
        yield f"Your baseline {file.stem} is now methods/{file.name}, and the original is {kept}.{_to_mend(lost)}"
    elif second == "traitshot" or (top == "stages" and file.suffix == ".py" and (PROJECT / top / second).exists()):
        kept = keep(folder, file)
        file.unlink()
        yield f"Your {name} is kept as {kept}. It no longer runs, because the stages use the installed traitshot."
    elif top == "stages" and file.suffix == ".py":
        kept, lost = keep(folder, file), write_ported(text, file)
        yield f"Your {name} stays, with its imports updated, and the original is {kept}.{_to_mend(lost)}"
    elif file.name != ".gitignore":
        yield f"Your {name} stays where it is."


def _to_mend(lost: list[str]) -> str:
    if lost:
        return f" It needs your edit before it can run, because this release has no {some(lost)}."
    return " Try it, because a function that it calls may have changed."
