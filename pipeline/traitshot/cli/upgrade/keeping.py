"""`kept/`, where an upgrade puts the user's version of a file that it replaces or removes."""

from itertools import count
from pathlib import Path

from traitshot.core.files import write_file

NOTE = """# Your files from before an upgrade

`traitshot init --upgrade` put these here unchanged, each under its former path. Nothing in this folder runs.

| file | to use it again |
|---|---|
| `dvc.yaml.old` | copy what you changed in traitshot's stages into the new `dvc.yaml` |
| a baseline or another method | write it as `methods/NAME.py`, as traitshot's `docs/own-method.md` shows |
| a stage | put it in `stages/`, under a name that no stage of traitshot has |
| any other edit to traitshot's code | make it in a checkout of traitshot, and install that |
"""


def keep(folder: Path, file: Path) -> str:
    """Copy `file` over nothing that is there already, and say where. DVC must not take it for a pipeline."""
    if not (note := folder / "kept/README.md").exists():
        write_file(note, NOTE)
    name = f"kept/{file.relative_to(folder).as_posix()}{'.old' if file.suffix in ('.yaml', '.dvc') else ''}"
    names, content = (f"{name}.{number}" if number else name for number in count()), file.read_bytes()
    name = next(name for name in names if not (folder / name).exists() or (folder / name).read_bytes() == content)
    write_file(folder / name, content)
    return name
