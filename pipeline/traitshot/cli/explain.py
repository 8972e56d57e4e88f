"""`traitshot explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from traitshot.cli.options import Device, Force, ModelFolder, Photos, runtime_from
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.core.outputs import require_output
from traitshot.core.text import printable

EXAMPLE = "traitshot explain model new/photo.jpg -o why.png"


def explain(
    model: ModelFolder,
    paths: Photos,
    output: Annotated[
        Path | None, Option("-o", "--output", help="A .png file for the picture, or a folder for several.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Print every trait's and photo's share as JSON, a line each for several photos.")
    ] = False,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    label: Annotated[
        str | None, Option(help="Which class a multi-label model explains. Default: the likeliest.")
    ] = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Show why photos get their labels: each trait's and each support photo's share, and where they are found."""
    from traitshot.data.sources import Sources

    sources = Sources.found_in(paths)
    is_one = sources.paths == [str(paths[0])]
    pictures = _pictures(output, paths, None if is_one else sources.paths, force) if output else []

    from traitshot.explanation.explaining import explain_each
    from traitshot.model.locating import shown
    from traitshot.model.model import Model

    loaded, runtime, explained = Model.load(model), runtime_from(device, "local"), 0
    for row, found in enumerate(explain_each(loaded, sources, runtime, reject_unknown, label, as_json or bool(output))):
        path = shown(sources.paths[row])
        if isinstance(found, str):
            if is_one:
                raise TraitshotError(f"Cannot read {path}: {found}.")
            logger.info(f"Cannot read {path}: {found}.")
            continue
        if as_json:
            print(json.dumps({"path": path} | found.to_dict(), indent=2 if is_one else None))
        else:
            print(found if is_one else f"{printable(path)}\n{found}\n")
        if pictures:
            found.save(pictures[row])
        explained += 1
    if not explained:
        raise TraitshotError("No photo could be read.")
    if output:
        logger.info(f"Wrote {output}.")


def _pictures(output: Path, inputs: list[Path], several: list[str] | None, force: bool) -> list[Path]:
    from traitshot.explanation.figure import is_explanation
    from traitshot.labelling.paths import mirrored_in, require_folder_apart

    if several:
        if output.suffix.lower() == ".png":
            raise TraitshotError(f"Each photo gets a picture of its own. Give a folder as -o, in place of {output}.")
        require_folder_apart(output, inputs)
    files = mirrored_in(output, several, ".why.png") if several else [output]
    for file in files:
        require_output(file, [".png"], is_explanation, inputs=inputs, force=force)
    return files
