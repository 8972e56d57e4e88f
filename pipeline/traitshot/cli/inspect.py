"""`traitshot inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot inspect traits --model model --class sandal"
TABLES = "traits, descriptions, clusters, properties, entities, errors, skipped, unlabelled or pool."


def inspect(
    table: Annotated[str, Argument(help=TABLES)],
    wanted_class: Annotated[str | None, Option("--class", help="Only this class, by label or name.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    model: Annotated[
        Path | None, Option(help="For traits: a folder that `fit` wrote. Default: the pipeline's.")
    ] = None,
    artifacts: Annotated[Path, Option(help="The folder that `dvc repro` filled.")] = Path("artifacts"),
) -> None:
    """Read a model's traits with their scores, or one of the pipeline's tables."""
    from traitshot.data.tables import print_table
    from traitshot.report.inspection import TRAITS, flat, inspected, model_traits, show

    if table.lower() == TRAITS:
        if not model and not (artifacts / "model").is_dir():
            raise TraitshotError(f"There is no {artifacts / 'model'}. Give --model FOLDER, or run `dvc repro` first.")
        rows = model_traits(model or artifacts / "model", wanted_class)
        if rows.empty:
            logger.info("The model uses no traits here. `traitshot describe` writes some for `fit --descriptions`.")
    elif model:
        raise TraitshotError(f"A model holds only the table {TRAITS!r}. Ask for that, or leave out --model.")
    else:
        rows = inspected(table, artifacts, wanted_class)
    if csv:
        print_table(flat(rows))
    else:
        show(rows)
