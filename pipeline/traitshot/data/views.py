"""From a decoded image to the square pixels that an encoder sees."""

import math
import random
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from traitshot.data.decoders import DECODER
from traitshot.data.depth import Range
from traitshot.data.images import Source, load_image

Box = tuple[float, float, float, float]

CROP_AREA = (0.5, 1.0)
CROP_RATIO = (3 / 4, 4 / 3)


class Preprocessing(NamedTuple):
    """How a photo becomes an encoder's square, in open_clip's and timm's terms.

    `shortest` keeps the central square, or the `crop_pct` share of its side. The last two fields are `load_image`'s.
    """

    size: int
    interpolation: str = "bicubic"
    resize_mode: Literal["shortest", "squash"] = "shortest"
    crop_pct: float = 1.0
    decoder: int = DECODER
    sample_range: Range | None = None

    def load(self, source: Source, at_least: int | None = None) -> Image.Image:
        return load_image(source, at_least, decoder=self.decoder, sample_range=self.sample_range)

    def cropped(self, crop: str) -> "Preprocessing":
        """An encoder's own preprocessing under the `crop` setting."""
        if crop == "whole":
            return self._replace(interpolation="bicubic", resize_mode="squash", crop_pct=1.0)
        return self._replace(resize_mode="shortest")

    @property
    def scaled_size(self) -> int:
        """The shorter side before the crop."""
        return int(round(self.size / self.crop_pct, 6))

    @property
    def detail(self) -> int:
        """The least side to decode a large JPEG at. At half of it, RN50's cosine with the full decode is only 0.987."""
        return 3 * self.size


def render_view(image: Image.Image, preprocessing: Preprocessing, view: int = 0, seed: str = "") -> np.ndarray:
    """One view as (size, size, 3) bytes.

    View 0 is the plain one. The others are random crops, the odd ones mirrored. They depend on `seed`
    alone, which callers take from the image's content, so every run and shot count shares them.
    """
    rng = random.Random(f"{seed}/{view}")
    box = _random_box(*image.size, preprocessing, rng) if view else _plain_box(*image.size, preprocessing)
    square = image.resize((preprocessing.size,) * 2, Image.Resampling[preprocessing.interpolation.upper()], box)
    return np.asarray(square.transpose(Image.Transpose.FLIP_LEFT_RIGHT) if view % 2 else square)


def _plain_box(width: int, height: int, preprocessing: Preprocessing) -> Box:
    """The region that torchvision's `Resize` and `CenterCrop` keep, rounded as they round it."""
    if preprocessing.resize_mode == "squash":
        return 0, 0, width, height

    def span(side: int) -> tuple[float, float]:
        scaled = int(preprocessing.scaled_size * side / min(width, height))
        start = round((scaled - preprocessing.size) / 2)
        return start * side / scaled, (start + preprocessing.size) * side / scaled

    (left, right), (top, bottom) = span(width), span(height)
    return left, top, right, bottom


def _random_box(width: int, height: int, preprocessing: Preprocessing, rng: random.Random) -> Box:
    """A box of about the plain view's shape, so that all views stretch the subject alike."""
    area = width * height * rng.uniform(*CROP_AREA)
    ratio = math.exp(rng.uniform(*map(math.log, CROP_RATIO)))
    if preprocessing.resize_mode == "squash":
        ratio *= width / height
    wide, tall = min(width, math.sqrt(area * ratio)), min(height, math.sqrt(area / ratio))
    left, top = rng.uniform(0, width - wide), rng.uniform(0, height - tall)
    return left, top, min(width, left + wide), min(height, top + tall)
