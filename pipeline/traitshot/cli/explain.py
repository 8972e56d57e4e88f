"""`traitshot explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Device, Force, ModelFolder, runtime_from
from traitshot.core.console import logger
from traitshot.core.outputs import require_output

EXAMPLE = "traitshot explain model new/photo.jpg -o why.png"


def explain(
    model: ModelFolder,
    image: Annotated[Path, Argument(help="One photo.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A .png file for the picture with its maps.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print every trait's and photo's share as JSON.")] = False,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    label: Annotated[
        str | None, Option(help="Which class a multi-label model explains. Default: the likeliest.")
    ] = None,
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Show why one photo gets its label: each trait's and each support photo's share, and where they are found."""
    if output:
        from traitshot.explanation.figure import is_explanation

        require_output(output, [".png"], is_explanation, inputs=[image], force=force)

    from traitshot.data.sources import Sources
    from traitshot.explanation.explaining import explain_one
    from traitshot.model.model import Model

    explanation = explain_one(Model.load(model), Sources(image), runtime_from(device, "local"), reject_unknown, label)
    print(json.dumps(explanation.to_dict(), indent=2) if as_json else explanation)
    if output:
        explanation.save(output)
        logger.info(f"Wrote {output}.")
