"""An explanation as one picture: the decision above, the evidence below."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from traitshot.core.files import replacing
from traitshot.data.thumbnails import stored_thumbnail
from traitshot.report.drawing import ACCENT, MUTED, WARNING, styled, wrapped

if TYPE_CHECKING:
    from traitshot.report.explanation import Explanation

COLUMNS = 4


def save_figure(explanation: "Explanation", path: Path) -> None:
    winner, runner_up = (wrapped(name, 30) for name in explanation.classes["name"][:2])
    tokens = [(f"property token {number}", own) for number, own in enumerate(explanation.token_maps, 1)]
    traits = list(zip(explanation.traits["text"], explanation.trait_maps, strict=True))
    maps = {
        "Part of the decision: where each property token looks": tokens,
        f"Evidence only: traits that favour {winner} over {runner_up}, and where they are found": traits,
    }
    maps = {title: panels for title, panels in maps.items() if panels}
    with styled(), replacing(path) as scratch:
        figure = Figure((11, 2.9 * (len(maps) + 2)))
        first, *middle, last = np.ravel(np.asarray(figure.subfigures(len(maps) + 2, hspace=0.06)))
        _decision(_titled(first, f"The decision: {winner}"), explanation, runner_up)
        for row, (title, panels) in zip(middle, maps.items(), strict=True):
            for axes, (text, heat) in zip(_titled(row, title, len(panels)), panels, strict=False):
                _heat(axes, explanation.pixels, heat, text)
        _neighbours(_titled(last, "Evidence only: the nearest support photos"), explanation)
        figure.savefig(scratch, format="png", dpi=90)


def _titled(row: SubFigure, title: str, panels: int = COLUMNS) -> list[Axes]:
    row.suptitle(title, x=0.005, ha="left", fontsize=12, fontweight="bold")
    cells = list(row.subplots(1, max(COLUMNS, panels)))
    for axes in cells:
        axes.set_axis_off()
    return cells


def _decision(cells: list[Axes], explanation: "Explanation", runner_up: str) -> None:
    photo, where, classes, parts = cells
    photo.imshow(explanation.pixels)
    photo.set_title("the photo, as the model sees it", fontsize=9)
    _heat(where, explanation.pixels, explanation.decision_map, "what it rests on")
    confidence = dict(zip(explanation.classes["label"], explanation.classes["confidence"], strict=True))
    _bars(classes, "confidence", confidence, "{:.1%}", 1)
    _bars(parts, f"log-odds over {runner_up}", explanation.parts, "{:+.1f}", max(map(abs, explanation.parts.values())))


def _bars(axes: Axes, title: str, values: dict[str, float], form: str, longest: float) -> None:
    for place, (name, value) in enumerate(values.items()):
        axes.barh(place, 1, 0.28, color=MUTED, alpha=0.25)
        axes.barh(place, abs(value) / (longest or 1), 0.28, color=ACCENT if value >= 0 else WARNING)
        axes.text(0, place - 0.22, wrapped(name, 30))
        axes.text(1, place - 0.22, form.format(value), ha="right")
    axes.set(xlim=(0, 1.08), ylim=(4.4, -0.7))
    axes.set_title(title, fontsize=9)


def _heat(axes: Axes, pixels: np.ndarray, heat: np.ndarray, title: str) -> None:
    """The photo, dimmed wherever the map is low."""
    strength = (heat - max(0, heat.min())).clip(0)
    grid = Image.fromarray((strength / (strength.max() or 1)).astype(np.float32))
    smooth = np.asarray(grid.resize(pixels.shape[:2], Image.Resampling.BICUBIC)).clip(0, 1)
    axes.imshow((pixels * (0.35 + 0.65 * smooth[..., None])).astype(np.uint8))
    if smooth.max() > 0.6:
        axes.contour(smooth, [0.6], colors="#ffc53d", linewidths=1.5)
    axes.set_title(wrapped(title, 38, 2), fontsize=9)


def _neighbours(cells: list[Axes], explanation: "Explanation") -> None:
    for axes, row in zip(cells, explanation.neighbours.itertuples(), strict=False):
        if thumbnail := stored_thumbnail(str(row.picture)):
            axes.imshow(Image.open(io.BytesIO(thumbnail)), interpolation="bicubic")
        else:
            axes.text(0.5, 0.5, "not in this machine's store", ha="center", color=MUTED)
        axes.set_title(f"{wrapped(row.label, 26)}, cosine {row.similarity:.2f}\n{wrapped(row.file, 38)}", fontsize=9)
