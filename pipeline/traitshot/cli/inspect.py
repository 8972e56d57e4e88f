"""`traitshot inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

EXAMPLE = "traitshot inspect properties --class sandal"


def inspect(
    table: Annotated[str, Argument(help="descriptions, clusters, properties, entities, errors or skipped.")],
    wanted_class: Annotated[str | None, Option("--class", help="Only this class, by label or name.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    artifacts: Annotated[Path, Option(help="The folder that `dvc repro` filled.")] = Path("artifacts"),
) -> None:
    """Read one of the pipeline's tables."""
    from traitshot.data.tables import to_csv
    from traitshot.report.inspection import flat, inspected, show

    rows = inspected(table, artifacts, wanted_class)
    if csv:
        print(to_csv(flat(rows)), end="")
    else:
        show(rows)
