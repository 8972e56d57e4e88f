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
    """The pile from which these labelled photos were suggested, if a fair share of them was."""
    if not (suggested := is_suggested(photos)).any() or suggested.mean() < LEAST_CHOSEN:
        return None
    named = map(Path, photos.loc[suggested, "pile"].unique())
    sources = sorted({path.parent if is_image_name(path.name) else path for path in named})  # as from a shell's glob
    try:
        sample = Pool(*unlabelled_photos(sources, settings, most=SAMPLE + len(photos))).without(photos)
    except TraitshotError as error:
        logger.info(f"The estimate needs the pile that these photos came from. Correct the column 'pile': {error}")
        return None
    sample = Pool(sample.photos.head(SAMPLE), sample.read)
    features = sample.encode(Extractor.of(settings)) if len(sample.photos) >= FEWEST_PHOTOS else None
    return Pile(features, float(suggested.mean())) if features else None
