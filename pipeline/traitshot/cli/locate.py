"""`traitshot locate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from traitshot.cli.options import Device, Executor, Force, ModelFolder, Photos, TableOutput, runtime_from
from traitshot.core.console import logger

EXAMPLE = "traitshot locate model new/ -o finds.csv --draw drawn/"


def locate(
    model: ModelFolder,
    paths: Photos,
    output: TableOutput = None,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Also draw the finds on copies of their photos, in this folder.")
    ] = None,
    force: Force = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """List each detail that a model finds, as a box in pixels of the upright photo with its class and confidence."""
    from traitshot.core.outputs import require_output
    from traitshot.data.sources import Sources
    from traitshot.data.tables import SUFFIXES, print_table, write_table
    from traitshot.labelling.answers import lists_finds
    from traitshot.labelling.paths import paths_from, require_folder_apart
    from traitshot.model import locating
    from traitshot.model.model import Model
    from traitshot.report.finds import draw_finds

    if output:
        require_output(output, SUFFIXES, lists_finds, inputs=paths, force=force)
    if draw:
        require_folder_apart(draw, paths)
    sources, loaded, runtime = Sources.found_in(paths), Model.load(model), runtime_from(device, executor)
    finds = locating.locate(loaded, sources.paths, sources.read, runtime)
    if output:
        write_table(finds[locating.COLUMNS].assign(path=paths_from(output, finds["path"])), output)
    else:
        print_table(finds[locating.COLUMNS])
    where = f" Wrote {output}." if output else ""
    logger.info(f"Made {len(finds)} finds in {finds['path'].nunique()} of {len(sources.paths)} photos.{where}")
    if draw:
        draw_finds(loaded, finds, sources.paths, sources.read, draw)
        logger.info(f"Drew them in {draw}.")
