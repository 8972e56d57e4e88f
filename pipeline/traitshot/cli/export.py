"""`traitshot export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from traitshot.cli.options import Force, ModelFolder
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot export model -o model.onnx --precision int8 --photos new/"
MOST_PHOTOS = 200
MOST_THUMBNAILS = 40


def export(
    model: ModelFolder,
    output: Annotated[Path, Option("-o", "--output", help="The .onnx file.")],
    precision: Annotated[
        Literal["fp32", "fp16", "int8"], Option(help="How weights are stored: int8 makes the file a quarter as large.")
    ] = "fp32",
    photos: Annotated[
        Path | None, Option(help="Photos to compare the file with the model on. Default: the support photos.")
    ] = None,
    force: Force = False,
) -> None:
    """Write one ONNX file that goes from a photo's pixels to its class probabilities, and check it."""
    from traitshot.core.outputs import require_output
    from traitshot.data.sources import Sources
    from traitshot.model.export import export_onnx, is_export
    from traitshot.model.export.agreement import agreement, support_thumbnails
    from traitshot.model.model import Model

    require_output(output, [".onnx"], is_export, force=force)
    if photos and not (photos.exists() and (sources := Sources([photos])).paths):
        raise TraitshotError(f"There are no images in {photos}.")
    loaded = Model.load(model)
    export_onnx(loaded, output, precision)
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.0f} MB).")

    if photos:
        found, what = agreement(loaded, output, sources.paths, sources.read, MOST_PHOTOS), f"photos from {photos}"
    elif stored := support_thumbnails(loaded):
        found = agreement(loaded, output, list(stored), stored.__getitem__, MOST_THUMBNAILS)
        what = "thumbnails of support photos (--photos is a harder test)"
    else:
        print("The file was not checked, because this machine has none of the support photos. Pass --photos.")
        return
    if not found.photos:
        raise TraitshotError(f"The file was not checked, because no image in {photos} could be read.")
    print(f"It gives the model's answer for {found.same_label} of {found.photos} {what}.")
    print(f"The confidence in that answer differs by at most {found.largest_gap:.3f}.")
