"""`traitshot init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Assignments
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot init ws --data photos/ && cd ws && dvc repro"


def init(
    folder: Annotated[Path, Argument(help="A new or empty folder, or a workspace for --upgrade and --ecer.")],
    data: Annotated[Path | None, Option(help="Your photos, or a project of `teach`. Default: the demo.")] = None,
    upgrade: Annotated[bool, Option("--upgrade", help="Move an existing workspace over to this release.")] = False,
    ecer: Annotated[bool, Option("--ecer", help="Add the pipeline that trains ECER-FSL.")] = False,
    assignments: Assignments = None,
) -> None:
    """Create a DVC workspace for experiments."""
    from traitshot.cli.workspace import ECER, add_ecer, create_workspace
    from traitshot.config.project import project_settings
    from traitshot.config.reading import parse_assignments

    exists = (folder / "dvc.yaml").is_file()
    if (data or assignments) and (upgrade or (ecer and exists)):
        raise TraitshotError("An existing workspace keeps its data and its settings. To change them, edit params.yaml.")
    if upgrade:
        from traitshot.cli.upgrade.workspace import upgrade_workspace

        print(*upgrade_workspace(folder), sep="\n")
    elif not (ecer and exists):
        of_project = project_settings(data)
        create_workspace(folder, data, of_project | parse_assignments(assignments or []))
        print(f"Created {folder}. Run `dvc repro` there, then `git commit -am Baseline` to compare with it later.")
    if ecer:
        add_ecer(folder)
        print(f"Added ECER-FSL's pipeline. It trains on `ecer.data` in params.yaml: run `dvc repro {ECER}`.")
