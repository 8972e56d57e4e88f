"""Marks in pixels of the upright photo, from the boxes of tables and exports or from masks."""

import io
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import ExifTags, Image, UnidentifiedImageError

from traitshot.core.errors import TraitshotError
from traitshot.data.decoders import FORMATS
from traitshot.data.images import UnreadableImage, decoded
from traitshot.data.layouts.entry import SHARES, Box
from traitshot.data.layouts.masks import MAX_COLOURS

CORNERS = ["x0", "y0", "x1", "y1"]
SAME_SHAPE = 0.02  # how far two ratios of width to height may differ
ROUNDING = 0.01  # of a side: how far an export's box may reach past the edge


def placed(marks: pd.DataFrame, read: Callable[[str], bytes]) -> pd.DataFrame:
    """From `path, label, box` to `path, label, x0, y0, x1, y1`."""
    shapes = {path: upright_shape(read(path)) for path in marks["path"].unique()}
    corners = [_upright(box, path, *shapes[path]) for path, box in zip(marks["path"], marks["box"], strict=True)]
    table = marks[["path", "label"]].astype(str).reset_index(drop=True)
    table[CORNERS] = np.array(corners, float).reshape(-1, 4).round(2)
    return table.drop_duplicates().sort_values(["path", "label", *CORNERS], ignore_index=True)


def boxes_of(masks: Sequence[Path]) -> list[Box]:
    """A box for each connected area that differs from its mask's border."""
    from scipy import ndimage

    boxes = []
    for mask in masks:
        try:
            with decoded(mask) as image:
                pixels = np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB"), np.int16))
        except UnreadableImage as error:
            raise TraitshotError(f"Cannot read the mask {mask}: {error}. Mend it, or exclude it.") from error
        border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
        contrast = np.abs(pixels - np.median(border, axis=0).astype(np.int16)).max(axis=2)
        is_soft = np.count_nonzero(np.bincount(contrast.ravel())) > MAX_COLOURS
        areas, _ = ndimage.label(contrast > is_soft * contrast.max() / 2, np.ones((3, 3)))
        frame = (pixels.shape[1], pixels.shape[0])
        boxes += [Box(xs.start, ys.start, xs.stop, ys.stop, frame) for ys, xs in ndimage.find_objects(areas)]
    return boxes


def upright_shape(content: bytes) -> tuple[int, int, int]:
    """The upright photo's width and height, and its EXIF orientation."""
    try:
        with Image.open(io.BytesIO(content), formats=list(FORMATS)) as image:
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            if orientation == 1 or image.format in ("JPEG", "MPO"):
                width, height = image.size[:: -1 if orientation in (5, 6, 7, 8) else 1]
                return width, height, orientation
    except (UnidentifiedImageError, SyntaxError):
        orientation = 1
    with decoded(content) as image:
        return image.width, image.height, orientation


def _upright(box: Box, path: str, width: int, height: int, orientation: int) -> list[float]:
    """A frame that has the stored photo's shape, and not the upright one's, is turned as the photo is."""
    frame = box.frame or (width, height)
    xs, ys = np.array([box.x0, box.x1]) / frame[0], np.array([box.y0, box.y1]) / frame[1]
    if frame != SHARES and not math.isclose(frame[0] / frame[1], width / height, rel_tol=SAME_SHAPE):
        if orientation not in (5, 6, 7, 8) or not math.isclose(frame[1] / frame[0], width / height, rel_tol=SAME_SHAPE):
            raise TraitshotError(
                f"{path!r} is {width} by {height} pixels, but was marked as {frame[0]} by {frame[1]}. "
                "Give the photo that was marked."
            )
        xs, ys = (1 - ys[::-1] if orientation in (6, 7) else ys), (1 - xs[::-1] if orientation in (7, 8) else xs)
    size = np.array([width, height] * 2)
    corners, slack = np.array([xs[0], ys[0], xs[1], ys[1]]) * size, 1 + ROUNDING * size * bool(box.frame)
    if not ((corners >= -slack) & (corners <= size + slack)).all():
        raise TraitshotError(
            f"The mark ({', '.join(f'{own:g}' for own in box[:4])}) lies outside {path!r}, which is {width} by "
            f"{height} pixels when it is upright. Mend the mark, or give the photo that was marked."
        )
    return corners.clip(0, size).tolist()
