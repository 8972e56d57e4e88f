"""Finds drawn on their photos."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from traitshot.core.files import replacing
from traitshot.encoders.extraction import Reader
from traitshot.labelling.paths import mirrored_in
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


def draw_finds(model: Model, finds: pd.DataFrame, paths: Sequence[str], read: Reader, folder: Path) -> None:
    """In the photos' own sub-folders. A photo without finds gets no drawing, and loses that of an earlier run."""
    by_path = dict(list(finds.groupby("path")))
    for path, file in zip(paths, mirrored_in(folder, paths, ENDING), strict=True):
        if shown(path) not in by_path:
            file.unlink(missing_ok=True)
            continue
        with replacing(file, in_bulk=True) as scratch:
            with_finds(model, model.preprocessing.load(read(path)), by_path[shown(path)]).save(
                scratch, "JPEG", quality=90
            )
