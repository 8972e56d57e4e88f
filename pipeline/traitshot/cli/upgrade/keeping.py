"""`kept/`, where an upgrade puts the user's version of a file that it replaces or removes."""

import shutil
from itertools import count
from pathlib import Path


def keep(folder: Path, file: Path) -> str:
    """Copy `file` over nothing that is there already, and say where. DVC must not take it for a pipeline."""
    name = f"kept/{file.relative_to(folder).as_posix()}{'.old' if file.suffix in ('.yaml', '.dvc') else ''}"
    names = (f"{name}.{number}" if number else name for number in count())
    name = next(name for name in names if not (folder / name).exists())
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(file, folder / name)
    return name
