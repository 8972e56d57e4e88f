"""`traitshot predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Device, Executor, ModelFolder, runtime_from
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some

EXAMPLE = "traitshot predict model new/ extra.jpg --top 3 -o answers.csv"


def predict(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(help="Images, or folders to search for images.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="A .csv, .tsv, .parquet or .jsonl file. Default: CSV to stdout.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many classes to list for each image.")] = 1,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Classify photos. One that cannot be read keeps its row, with the reason and no label."""
    from traitshot.data.sources import Sources
    from traitshot.data.tables import SUFFIXES, to_csv, write_table

    if output and output.suffix.lower() not in SUFFIXES:
        raise TraitshotError(f"Cannot write {output}. End the name in one of {some(SUFFIXES)}.")
    if missing := [path for path in paths if not path.exists()]:
        raise TraitshotError(f"There is no file or folder {some(missing)}.")
    if not (sources := Sources(paths)).paths:
        raise TraitshotError(f"There are no images in {some(paths)}.")

    from traitshot.model.model import Model
    from traitshot.model.prediction import prediction_table

    runtime = runtime_from(device, executor)
    table = prediction_table(Model.load(model), sources.paths, sources.read, runtime, top, reject_unknown)
    if output:
        write_table(table, output)
        logger.info(f"Wrote {len(table)} rows to {output}.")
    else:
        print(to_csv(table), end="")
