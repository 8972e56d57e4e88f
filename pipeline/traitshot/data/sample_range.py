"""One scale for all the deep photos of a data set, so that a dark one stays dark."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.data.decoders import GUESSED_RANGE, is_plain
from traitshot.data.depth import Range, joint_range
from traitshot.data.images import UnreadableImage, decoded
from traitshot.data.splits import is_training

PHOTOS_GLANCED_AT, PHOTOS_MEASURED = 16, 256


def with_sample_range(settings: Settings, images: pd.DataFrame, read: Callable[[str], bytes]) -> Settings:
    """Unless `sample_range` is set, it is that of the training photos, if they are deep and declare none."""
    if settings.sample_range != "auto" or images.empty:
        return settings
    paths = sorted(images.loc[is_training(images), "path"])
    if not (glance := _ranges(paths, PHOTOS_GLANCED_AT, read)):
        return settings
    black, white = joint_range(glance + _ranges(paths, PHOTOS_MEASURED, read))
    logger.info(f"Deep photos that declare no range are read from {black} for black to {white} for white.")
    return settings.model_copy(update={"sample_range": (black, white)})


def _ranges(paths: Sequence[str], most: int, read: Callable[[str], bytes]) -> list[Range]:
    ranges = []
    for path in paths[:: 1 + len(paths) // (most + 1)]:
        with suppress(UnreadableImage, OSError):
            if not is_plain(content := read(path)):
                with decoded(content) as image:
                    ranges.append(image.info.get(GUESSED_RANGE))
    return [own for own in ranges if own]
