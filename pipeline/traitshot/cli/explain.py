"""`traitshot explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import Device, ModelFolder
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot explain model new/photo.jpg -o why.png"


def explain(
    model: ModelFolder,
    image: Annotated[Path, Argument(help="One photo.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A .png file for the picture with its maps.")] = None,
    device: Device = "auto",
) -> None:
    """Show why one photo gets its label: the scores, like photos, the traits, and where they are found."""
    if output and (output.suffix.lower() != ".png" or output.resolve() == image.resolve()):
        raise TraitshotError(f"Cannot write {output}. Give a name that ends in .png and is not the photo's.")

    from traitshot.classifier import FewShotClassifier

    explanation = FewShotClassifier.load(model, device=device).explain(image)
    print(explanation)
    if output:
        explanation.save(output)
        logger.info(f"Wrote {output}.")
