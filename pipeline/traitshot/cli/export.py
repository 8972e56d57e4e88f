"""`traitshot export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from traitshot.cli.options import ModelFolder
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot export model -o model.onnx"


def export(model: ModelFolder, output: Annotated[Path, Option("-o", "--output", help="The .onnx file.")]) -> None:
    """Write one ONNX file that goes from a photo's pixels to its class probabilities."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise TraitshotError(f"Cannot write {output}. Give a file name that ends in .onnx.")

    from traitshot.model.export import export_onnx
    from traitshot.model.model import Model

    export_onnx(Model.load(model), output)
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.0f} MB).")
