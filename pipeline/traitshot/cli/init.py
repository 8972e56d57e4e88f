"""`traitshot init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot init ws --data photos/ && cd ws && dvc repro"


def init(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    data: Annotated[Path | None, Option(help="Your photos, which stay where they are. Default: the demo.")] = None,
    upgrade: Annotated[bool, Option("--upgrade", help="Put this release's code into an existing workspace.")] = False,
) -> None:
    """Create a DVC workspace for experiments, with its own copy of the code."""
    from traitshot.cli.workspace import create_workspace, upgrade_workspace

    if upgrade and data:
        raise TraitshotError("--upgrade keeps the workspace's data. To change it, edit `data` in params.yaml.")
    if upgrade:
        upgrade_workspace(folder)
        print(f"Upgraded {folder}. Read `git diff` there, commit, and run `dvc repro`.")
    else:
        create_workspace(folder, data)
        print(f"Created {folder}. Run `dvc repro` there.")
