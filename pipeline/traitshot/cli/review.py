"""`traitshot review`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Device, Exclude, Executor, Force, ModelFolder, PathColumn, runtime_from
from traitshot.core.console import logger

EXAMPLE = "traitshot review model pile/ -o review.html"


def review(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(help="Images, folders to search for images, or tables that list them.")],
    output: Annotated[Path, Option("-o", "--output", help="The .html file to write.")],
    count: Annotated[int, Option("-n", "--suggest", min=0, help="How many photos to suggest labelling first.")] = 20,
    path_column: PathColumn = None,
    exclude: Exclude = None,
    force: Force = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Write an offline page on which you confirm or correct a model's answers, and save them as a table for `fit`."""
    from traitshot.report.html import require_page_output, write_page

    require_page_output(output, "review", force)

    from traitshot.config.data import ReadingOptions
    from traitshot.data.merging import unlabelled_photos
    from traitshot.model.model import Model
    from traitshot.model.pool import Pool
    from traitshot.report.review import guessed, review_page

    loaded, runtime = Model.load(model), runtime_from(device, executor)
    reading = ReadingOptions(path_column=path_column, exclude=tuple(exclude or ()))
    pool = Pool(*unlabelled_photos(paths, reading)).without()
    table_name = f"{output.stem}-labels.csv"
    page = review_page(loaded, guessed(loaded, pool, runtime, count), pool.read, paths[0].resolve().name, table_name)
    write_page(page, output)
    logger.info(f"Wrote {output}. Open it in a browser, save your labels, and add {table_name} to `fit`'s sources.")
