"""How much a photo is enlarged or reduced before it is cut into tiles."""

import math

import numpy as np
import pandas as pd
from pydantic import BaseModel, PositiveFloat

PATCHES_A_MARK = 2.4
MOST_ZOOM = 2.0
LEAST_SIDE = 448
MOST_SIDE_UNMARKED = 896


class Scale(BaseModel):
    """Photos are scaled by `zoom`. With `side`, they are scaled to the area of that square, by at most `zoom`."""

    zoom: PositiveFloat
    side: PositiveFloat | None = None

    def zoom_for(self, width: int, height: int) -> float:
        return min(self.zoom, self.side / math.sqrt(width * height)) if self.side else self.zoom


def scale_for(sides: pd.Series, marks: pd.DataFrame, patch: float, most_side: int = MOST_SIDE_UNMARKED) -> Scale:
    """At which the smaller classes' boxes span a few patches. `sides` has the root of each photo's area, by path.

    Details are taken to keep their size in pixels, unless the photos' sizes vary and the boxes do not show that.
    Zooms are half an octave apart, so that a few more marks seldom change which tiles must be encoded.
    """
    boxes = marks.assign(size=sizes_of(marks), side=marks["path"].map(sides)).query("size > 0")
    side, follows = float(sides.median()), sides.max() > math.sqrt(2) * sides.min()
    if boxes.empty:
        zoom = min(1, most_side / side)
    else:
        own, shares = np.log(boxes["size"]), np.log(boxes["size"] / boxes["side"])
        spreads = [(logs - logs.groupby(boxes["label"]).transform("mean")).std() for logs in (own, shares)]
        follows = follows and spreads[1] < 0.8 * spreads[0]
        sizes = np.exp(shares) * side if follows else boxes["size"]
        zoom = PATCHES_A_MARK * patch / sizes.groupby(boxes["label"]).median().quantile(0.25)
    zoom = min(MOST_ZOOM, 2 ** (round(2 * math.log2(max(zoom, LEAST_SIDE / side))) / 2))
    return Scale(zoom=MOST_ZOOM, side=zoom * side) if follows else Scale(zoom=zoom)


def sizes_of(marks: pd.DataFrame) -> pd.Series:
    """The root of each mark's area, which is 0 for a point."""
    return ((marks["x1"] - marks["x0"]) * (marks["y1"] - marks["y0"])).astype(float) ** 0.5
