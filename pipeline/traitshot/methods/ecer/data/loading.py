"""What a network reads of an image: a small square of pixels, or frozen CLIP's features."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.encoders.extraction import Reader
from traitshot.methods.ecer.data.frozen_clip import clip_features
from traitshot.methods.ecer.data.pixels import load_pixels
from traitshot.methods.ecer.data.semantics import clip_of
from traitshot.methods.ecer.presets import recipe_of

Load = Callable[[Sequence[str], Reader], Iterator[Features]]


def image_loader(settings: Settings) -> Load:
    if (network := recipe_of(settings.ecer).network).frozen:
        return partial(clip_features, clip=clip_of(settings), grid=network.grid)
    return partial(load_pixels, size=network.size)
