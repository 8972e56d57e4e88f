"""Images as the small squares that a backbone trained from scratch reads."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from traitshot.core.console import progress
from traitshot.core.features import Features
from traitshot.data.images import load_image
from traitshot.data.views import Preprocessing, render_view

BATCH = 512


def load_pixels(paths: Sequence[str], read: Callable[[str], bytes], size: int) -> Iterator[Features]:
    """Batches of `pixels` (images, size, size, 3): the central square of each image."""
    preprocessing = Preprocessing(size)
    with progress("Loading images", len(paths), "image") as bar:
        for start in range(0, len(paths), BATCH):
            views = [
                render_view(load_image(read(p), preprocessing.detail), preprocessing)
                for p in paths[start : start + BATCH]
            ]
            bar.update(len(views))
            yield {"pixels": torch.from_numpy(np.stack(views))}
