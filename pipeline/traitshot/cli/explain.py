"""`traitshot explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Device, Force, ModelFolder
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
    device: Device = "auto",
    force: Force = False,
) -> None:
    """Show why one photo gets its label: each trait's and each support photo's share, and where they are found."""
    if output:
        from traitshot.explanation.figure import is_explanation

        require_output(output, [".png"], is_explanation, inputs=[image], force=force)

    from traitshot.classifier import FewShotClassifier

    explanation = FewShotClassifier.load(model, device=device, reject_unknown=reject_unknown).explain(image)
    print(json.dumps(explanation.to_dict(), indent=2) if as_json else explanation)
    if output:
        explanation.save(output)
        logger.info(f"Wrote {output}.")
