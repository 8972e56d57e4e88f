"""Traits that a vision model writes from a few training photos of each class."""

from urllib.parse import urlsplit

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import some
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS
from traitshot.encoders.extraction import Reader
from traitshot.llm.asking import ask_all
from traitshot.llm.client import BEST_LOCAL_VISION, LOCAL, Endpoint
from traitshot.traits.rows import FROM_PHOTO, PROPERTY, Row
from traitshot.traits.sources.describe import table_of
from traitshot.traits.sources.llm_traits import phrase_question
from traitshot.traits.writing.examples import Examples

PHOTOS_SHOWN = 3


def photo_traits(examples: Examples, read: Reader, model: str) -> pd.DataFrame:
    """The model's traits, with the score of the photos that it did not see, less those that they do not confirm.

    It sees at most half of a class's photos. The traits of a class with one photo are kept without a score.
    """
    settings, photos = examples.settings, examples.photos
    llm = settings.llm.model_copy(update={"model": BEST_LOCAL_VISION if model == LOCAL else model})
    by_class = photos.groupby("label")["path"]
    is_shown = by_class.cumcount() < (by_class.transform("size") // 2).clip(1, PHOTOS_SHOWN)
    logger.info(_notice(Endpoint(llm), int(is_shown.sum())))

    questions, sources = [], {}
    for label, shown in photos[is_shown].groupby("label"):
        name, files = examples.name_of(str(label)), list(map(read, shown["path"]))
        subject = f"the photos of class {label!r}"
        questions.append(phrase_question(subject, "photos", llm.properties, files, name=name, domain=examples.domain))
        sources[str(label)] = " ".join(FROM_PHOTO + shown["picture"].str[:PIXEL_HASH_DIGITS])
    replies = zip(sources.items(), ask_all(questions, llm, settings.device), strict=True)
    traits = table_of(Row(label, PROPERTY, text, source) for (label, source), phrases in replies for text in phrases)

    others = examples.only(~is_shown)
    traits = others.scored(traits)
    confirmed, unchecked = others.confirm(traits), traits["score"].isna()
    if not unchecked.all():
        logger.info(f"The other photos confirm {confirmed.sum()} of {(~unchecked).sum()} traits from {llm.model}.")
    if unchecked.any():
        logger.info(f"Too few photos are left to check the traits of {some(traits['label'][unchecked].unique())}.")
    return traits[confirmed | unchecked]


def _notice(endpoint: Endpoint, count: int) -> str:
    model = endpoint.model
    if endpoint.is_local:
        return f"Showing {count} training photos to {model}. They are not sent anywhere."
    server = f" at {urlsplit(endpoint.api_base).hostname}" if endpoint.api_base else ""
    return f"Sending {count} training photos to {model}{server}."
