"""Finds drawn on their photos."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from traitshot.core.errors import TraitshotError
from traitshot.core.files import replacing
from traitshot.core.outputs import require_writable
from traitshot.encoders.extraction import Reader
from traitshot.labelling.paths import absolute
from traitshot.model.locating import shown
from traitshot.model.model import Model
from traitshot.report.drawing import wrapped

ENDING = ".finds.jpg"


def with_finds(model: Model, image: Image.Image, finds: pd.DataFrame, unit: float | None = None) -> Image.Image:
    """A copy of the photo, which may be a reduced one, with each find's box, class and confidence.

    `unit` is the lines' width in pixels.
    """
    canvas, unit = ImageDraw.Draw(image := image.copy()), unit or min(max(1.5, max(image.size) / 400), 8)
    font = ImageFont.truetype(findfont("DejaVu Sans"), round(7 * unit))
    for find in finds[::-1].to_dict("records"):
        number, zoom = model.labels.index(str(find["label"])), image.width / find["width"]
        colour = to_hex(colormaps["Dark2"](number % 8))
        x0, y0, x1, y1 = (find[corner] * zoom for corner in ("x0", "y0", "x1", "y1"))
        canvas.rectangle((x0, y0, x1, y1), outline=colour, width=round(unit))
        text, height = f" {wrapped(model.manifest.classes[number].name, 24)} {find['confidence']:.0%} ", 8.5 * unit
        left, top = max(0, min(x0, image.width - font.getlength(text))), y0 - height if y0 >= height else y1
        canvas.rectangle((left, top, left + font.getlength(text), top + height), fill=colour)
        canvas.text((left, top), text, "white", font)
    return image


def require_drawing_folder(folder: Path, inputs: Iterable[Path]) -> None:
    require_writable(folder)
    if any(folder.resolve().is_relative_to(path.resolve()) for path in inputs):
        raise TraitshotError(f"The drawings in {folder} would be taken for photos. Choose a folder outside the photos.")


def draw_finds(model: Model, finds: pd.DataFrame, paths: Sequence[str], read: Reader, folder: Path) -> None:
    """In the photos' own sub-folders. A photo without finds gets no drawing, and loses that of an earlier run."""
    root, by_path = os.path.commonpath([absolute(path).parent for path in paths]), dict(list(finds.groupby("path")))
    for path in paths:
        file = folder / f"{absolute(path).relative_to(root)}{ENDING}"
        if shown(path) not in by_path:
            file.unlink(missing_ok=True)
            continue
        with replacing(file, in_bulk=True) as scratch:
            with_finds(model, model.preprocessing.load(read(path)), by_path[shown(path)]).save(
                scratch, "JPEG", quality=90
            )
