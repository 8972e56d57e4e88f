"""`traitshot suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, Device, Exclude, Executor, Force, PathColumn, settings_from
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some

EXAMPLE = "traitshot suggest pile/ -n 20 --model model -o round2.csv"
COLUMNS = ["path", "label", "guess", "pile"]


def suggest(
    paths: Annotated[list[Path], Argument(help="Images, folders to search for images, or tables that list them.")],
    count: Annotated[int, Option("-n", "--count", min=1, help="How many photos to suggest.")] = 20,
    model: Annotated[Path | None, Option(help="The model so far, whose gaps and doubts guide the choice.")] = None,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A .csv, .tsv, .parquet or .jsonl file. Default: CSV to stdout.")
    ] = None,
    path_column: PathColumn = None,
    exclude: Exclude = None,
    force: Force = False,
    backbone: Backbone = None,
    device: Device = "auto",
    executor: Executor = "local",
    assignments: Assignments = None,
) -> None:
    """Choose the photos that are most worth labelling, as a table whose empty labels you fill in for `fit`."""
    options = {"backbone": backbone, "device": device, "executor": executor, "path_column": path_column}
    settings = settings_from(options, assignments)
    settings = settings.model_copy(update={"exclude": (*settings.exclude, *(exclude or ()))})
    if model and (taken := settings.model_fields_set & {"backbone", "extra_encoders", "crop"}):
        raise TraitshotError(f"A model has its own encoders, so {some(sorted(taken))} cannot be set with --model.")

    from traitshot.core.outputs import require_output
    from traitshot.data.merging import unlabelled_photos
    from traitshot.data.tables import SUFFIXES, print_table, write_table

    if output:
        require_output(output, SUFFIXES, _is_unfilled, inputs=paths, force=force)

    from traitshot.encoders.extraction import Extractor
    from traitshot.encoders.runtime import Runtime
    from traitshot.labelling.suggestions import with_suggestions
    from traitshot.model.model import Model
    from traitshot.model.pool import Pool

    loaded = Model.load(model) if model else None
    pool = Pool(*unlabelled_photos(paths, settings)).without()
    if pool.photos.empty:
        raise TraitshotError(f"There is no readable photo outside a test split in {some(paths)}.")
    if loaded and loaded.has_seen(pool.photos).all():
        raise TraitshotError(f"The model was fitted on every photo in {some(paths)}, so none is left to label.")
    extractor = loaded.extractor(Runtime.of(settings)) if loaded else Extractor.of(settings)
    chosen = with_suggestions(pool, extractor, count, loaded).dropna(subset="rank")
    table = chosen.sort_values("rank").assign(label="").rename(columns={"source": "pile"})[COLUMNS]
    if len(table) < count:
        logger.info(f"Only {len(table)} photos are left to label.")
    if output:
        write_table(table, output)
        logger.info(f"Wrote {len(table)} photos to {output}. Fill in their labels, and add it to `fit`'s sources.")
    else:
        print_table(table)


def _is_unfilled(file: Path) -> bool:
    """Whether it is a table of suggestions in which nobody has written a label or added a column."""
    from traitshot.data.tables import read_table
    from traitshot.labelling.answers import FIRST_ROW

    columns = list(FIRST_ROW[file.suffix.lower()](file).columns)
    return {*columns, "pile"} == {*COLUMNS} and not read_table(file, dict.fromkeys(columns, ()))["label"].any()
