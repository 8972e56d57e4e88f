"""What suggested photos stand for.

They are chosen to differ from each other and to be hard, so cross-validation on them says little of the pile that
they came from. Their table names that pile, and a fit judges itself on a sample of it.
"""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.core.features import Features
from traitshot.data.images import is_image_name
from traitshot.data.merging import unlabelled_photos
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import feature_names, usual_inputs
from traitshot.methods.needs import needed_by
from traitshot.model.pool import Pool

SAMPLE = 500
FEWEST_PHOTOS = 20
LEAST_CHOSEN = 0.25


class Pile(NamedTuple):
    """`features` of some of its unlabelled photos, and the share of the support set that was `chosen` from it."""

    features: Features
    chosen: float


def is_suggested(photos: pd.DataFrame) -> pd.Series:
    return photos.get("pile", pd.Series("", photos.index)) != ""


def with_piles_found(images: pd.DataFrame, root: Path) -> pd.DataFrame:
    """A pile that has moved is where its photos were found: it has its name, and lies in a folder above them."""
    moved = {}
    for pile, photo in images.loc[is_suggested(images)].drop_duplicates("pile")[["pile", "path"]].to_numpy():
        places = [Path(pile), *(folder / Path(pile).name for folder in (root / photo).parents)]
        moved[pile] = next((place.as_posix() for place in places if place.exists()), pile)
    return images.assign(pile=images["pile"].map(lambda pile: moved.get(pile, pile)))


def pile_of(photos: pd.DataFrame, settings: Settings) -> Pile | None:
    """The pile from which these labelled photos were suggested."""
    if not _needs_pile(photos, settings):
        return None
    named = map(Path, photos.loc[is_suggested(photos), "pile"].unique())
    sources = sorted({path.parent if is_image_name(path.name) else path for path in named})  # as from a shell's glob
    try:
        sample = Pool(*unlabelled_photos(sources, settings, most=SAMPLE + len(photos))).without(photos)
    except TraitshotError as error:
        logger.info(f"The estimate needs the pile that these photos came from. Correct the column 'pile': {error}")
        return None
    extractor = Extractor.of(needed_by(settings, settings.method).settings)
    return as_pile(Pool(sample.photos.head(SAMPLE), sample.read).encode(extractor), photos, settings)


def as_pile(features: Features | None, photos: pd.DataFrame, settings: Settings) -> Pile | None:
    """Unlabelled photos that stand for the pile of these labelled ones."""
    if not features or len(features["embedding"]) < FEWEST_PHOTOS or not _needs_pile(photos, settings):
        return None
    return Pile({name: own[:SAMPLE] for name, own in features.items()}, float(is_suggested(photos).mean()))


def _needs_pile(photos: pd.DataFrame, settings: Settings) -> bool:
    """Whether a fair share of the photos was suggested, and the method reads no more than is kept of a pile."""
    needs = needed_by(settings, settings.method)
    reads_more = needs.features - feature_names(usual_inputs(needs.settings))
    return is_suggested(photos).mean() >= LEAST_CHOSEN and not (reads_more or settings.multi_label)
