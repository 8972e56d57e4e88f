"""`traitshot predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from traitshot.cli.options import Device, Executor, Force, ModelFolder, Photos, TableOutput, runtime_from
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some

EXAMPLE = "traitshot predict model new/ extra.jpg --top 3 -o answers.csv"


def predict(
    model: ModelFolder,
    paths: Photos,
    output: TableOutput = None,
    top: Annotated[int, Option(min=1, help="How many classes to list for each image.")] = 1,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    sort_into: Annotated[
        Path | None, Option(metavar="DIR", help="Also copy each photo into a sub-folder for its class.")
    ] = None,
    force: Force = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Classify photos. One that cannot be read keeps its row, with the reason and no label."""
    from traitshot.core.outputs import require_output
    from traitshot.data.archives import on_disk
    from traitshot.data.sources import Sources
    from traitshot.data.tables import SUFFIXES, print_table, write_table
    from traitshot.labelling.answers import is_untouched
    from traitshot.labelling.paths import paths_from
    from traitshot.labelling.sorting import require_destination, sort_photos, without_copies
    from traitshot.model.model import Model
    from traitshot.model.prediction import prediction_table

    if output:
        require_output(output, SUFFIXES, lambda file: is_untouched(file, Model.load(model)), inputs=paths, force=force)
    photos = (sources := Sources.found_in(paths)).paths
    if sort_into:
        require_destination(sort_into, paths)
        photos = without_copies(photos, sort_into, paths)
    if not photos:
        raise TraitshotError(f"There are no images in {some(paths)}.")

    loaded = Model.load(model)
    table = prediction_table(loaded, photos, sources.read, runtime_from(device, executor), top, reject_unknown)
    if table["error"].all():
        raise TraitshotError(f"No photo could be read. The first is {photos[0]!r}: {table['error'][0]}.")
    if output:
        write_table(table.assign(path=paths_from(output, table["path"])), output)
        logger.info(f"Wrote {len(table)} rows to {output}.")
    else:
        print_table(table)
    if sort_into:
        sort_photos([str(on_disk(Path(photo))) for photo in photos], table, loaded.labels, sort_into)
