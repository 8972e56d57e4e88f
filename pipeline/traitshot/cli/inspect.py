"""`traitshot inspect`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot inspect traits --model model --class sandal"
TABLES = "traits, descriptions, clusters, properties, entities, errors, suspects, skipped, unlabelled or pool."


def inspect(
    table: Annotated[str, Argument(help=TABLES)],
    wanted_class: Annotated[str | None, Option("--class", help="Only this class, by label or name.")] = None,
    cluster: Annotated[str | None, Option(help="For clusters: every phrase of this one, by number or name.")] = None,
    matrix: Annotated[
        bool, Option("--matrix", help="For clusters: each class's score for each, as a heat map.")
    ] = False,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    model: Annotated[
        Path | None, Option(help="For traits: a folder that `fit` wrote. Default: the pipeline's.")
    ] = None,
    artifacts: Annotated[Path, Option(help="The folder that `dvc repro` filled.")] = Path("artifacts"),
) -> None:
    """Read a model's traits with their scores, or one of the pipeline's tables."""
    from traitshot.data.tables import print_table
    from traitshot.report.inspection import TRAITS, cluster_matrix, flat, inspected, model_traits, reader
    from traitshot.report.tables import whole_cluster
    from traitshot.report.terminal import show, show_heat_map

    if (matrix or cluster is not None) and table.lower() != "clusters":
        raise TraitshotError("--cluster and --matrix go with the table 'clusters'.")
    if cluster is not None and (matrix or wanted_class is not None):
        raise TraitshotError("--cluster shows one whole cluster. Leave out --matrix and --class.")
    if table.lower() == TRAITS:
        if not model and not (artifacts / "model").is_dir():
            raise TraitshotError(f"There is no {artifacts / 'model'}. Give --model FOLDER, or run `dvc repro` first.")
        rows = model_traits(model or artifacts / "model", wanted_class)
        if rows.empty:
            logger.info("The model uses no traits here. `traitshot describe` writes some for a model that reads words.")
    elif model:
        raise TraitshotError(f"A model holds only the table {TRAITS!r}. Ask for that, or leave out --model.")
    elif matrix:
        scores = cluster_matrix(reader(artifacts), wanted_class)
        if not csv:
            return show_heat_map(scores)
        rows = scores.values.rename(columns=lambda number: f"{number}: {scores.names[number]}").reset_index()
    elif cluster is not None:
        rows = whole_cluster(reader(artifacts), cluster)
    else:
        rows = inspected(table, reader(artifacts), wanted_class)
    if csv:
        return print_table(flat(rows))
    show(rows)
    if table.lower() == "clusters" and cluster is None:
        logger.info("--cluster N shows a whole cluster, and --matrix each class's score for each.")
    return None
