"""An explanation as one picture: the decision, then the traits and the photos that made it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from traitshot.core.files import replacing
from traitshot.data.thumbnails import stored_thumbnail
from traitshot.explanation.terms import Terms, strongest
from traitshot.model.model import BETWEEN_LABELS
from traitshot.report.drawing import ACCENT, MUTED, WARNING, styled, wrapped

COLUMNS = 4
SOFTWARE = "traitshot explain"


def save_figure(explanation: Terms, path: Path) -> None:
    winner, runner_up = explanation.classes["name"][:2]
    runner_up = f"the absence of {winner}" if explanation.several else runner_up
    table = explanation.traits.set_index("text")
    traits = [(f"{table['share'][text]:+.2f}  {text}", own) for text, own in explanation.trait_maps.items()]
    tokens = [(f"property token {number}", own) for number, own in enumerate(explanation.token_maps, 1)]
    maps = {
        f"The traits of {winner} that count most, and where they are found": traits,
        "Where each property token looks": tokens,
    }
    maps = {title: panels for title, panels in maps.items() if panels}
    photos, title = explanation.neighbours, f"The nearest photos of {winner}"
    if "share" in photos:
        label = str(explanation.classes["label"][0])
        is_own = [own == label or label in own.split(BETWEEN_LABELS) for own in photos["label"].astype(str)]
        own = photos[(photos["share"] < 0) | np.array(is_own, bool)]
        photos, title = strongest(own, COLUMNS - 1, 1), f"The photos of {winner} that count most, and the most against"
    with styled(), replacing(path) as scratch:
        count = 1 + len(maps) + bool(len(photos))
        figure = Figure((12, 3.2 * count))
        rows = iter(np.ravel(np.asarray(figure.subfigures(count, hspace=0.05))))
        _decision(_titled(next(rows), f"The answer: {explanation.answer}", explanation.doubt), explanation, runner_up)
        for heading, panels in maps.items():
            for axes, (text, heat) in zip(_titled(next(rows), heading, panels=len(panels)), panels, strict=False):
                _heat(axes, explanation, heat, text)
        if len(photos):
            _photos(_titled(next(rows), title), photos)
        figure.savefig(scratch, format="png", dpi=90, metadata={"Software": SOFTWARE})


def is_explanation(path: Path) -> bool:
    with Image.open(path) as image:
        return image.info.get("Software") == SOFTWARE


def _titled(row: SubFigure, title: str, note: str = "", panels: int = COLUMNS) -> list[Axes]:
    row.suptitle(wrapped(title, 100, 2), x=0.005, ha="left", fontsize=12, fontweight="bold")
    if note:
        row.supxlabel(note, x=0.005, ha="left", fontsize=10, color=WARNING)
    cells = list(row.subplots(1, max(COLUMNS, panels)))
    for axes in cells:
        axes.set_axis_off()
    return cells


def _decision(cells: list[Axes], explanation: Terms, runner_up: str) -> None:
    photo, where, classes, parts = cells
    subject = explanation.classes["name"][0] if explanation.several else "the answer"
    photo.imshow(explanation.pixels, aspect=explanation.aspect)
    photo.set_title("the photo", fontsize=9)
    if explanation.drawn is None:
        _heat(where, explanation, explanation.decision_map, f"what {subject} rests on")
    else:
        where.imshow(explanation.drawn)
        where.set_title("the small details that were found", fontsize=9)
    _bars(classes, "confidence", list(explanation.classes[["name", "confidence"]].itertuples(index=False)), "{:.1%}", 1)
    longest = max(map(abs, explanation.parts.values()))
    _bars(parts, f"log-odds over {runner_up}", explanation.shown_parts, "{:+.2f}", longest)


def _bars(axes: Axes, title: str, values: list[tuple[str, float]], form: str, longest: float) -> None:
    for place, (name, value) in enumerate(values):
        axes.barh(place, 1, 0.16, color=MUTED, alpha=0.25)
        axes.barh(place, abs(value) / (longest or 1), 0.16, color=ACCENT if value >= 0 else WARNING)
        axes.text(0, place - 0.1, wrapped(name, 36, 2), va="bottom", fontsize=8, linespacing=1)
        axes.text(1, place - 0.1, form.format(value), ha="right", va="bottom", fontsize=8)
    axes.set(xlim=(0, 1.04), ylim=(max(5, len(values)) - 0.8, -0.9))
    axes.set_title(wrapped(title, 42, 3), fontsize=9)


def _heat(axes: Axes, explanation: Terms, heat: np.ndarray, title: str) -> None:
    """The photo, dimmed wherever the map is low."""
    pixels, strength = explanation.pixels, (heat - max(0, heat.min())).clip(0)
    grid = Image.fromarray((strength / (strength.max() or 1)).astype(np.float32))
    smooth = np.asarray(grid.resize(pixels.shape[:2], Image.Resampling.BICUBIC)).clip(0, 1)
    axes.imshow((pixels * (0.35 + 0.65 * smooth[..., None])).astype(np.uint8), aspect=explanation.aspect)
    if smooth.max() > 0.6:
        axes.contour(smooth, [0.6], colors="#ffc53d", linewidths=1.5)
    axes.set_title(wrapped(title, 42, 4), fontsize=9)


def _photos(cells: list[Axes], photos: pd.DataFrame) -> None:
    for axes, row in zip(cells, photos.to_dict("records"), strict=False):
        if thumbnail := stored_thumbnail(row["picture"]):
            axes.imshow(Image.open(io.BytesIO(thumbnail)), interpolation="bicubic")
        else:
            axes.text(0.5, 0.5, "not in this machine's store", ha="center", color=MUTED)
        figure = f"{row['share']:+.2f}" if "share" in row else f"cosine {row['similarity']:.2f},"
        title = [wrapped(f"{figure}  {row['label']}", 42, 3), wrapped(row["file"], 42, 2)]
        axes.set_title("\n".join(title), fontsize=9)
