"""The descriptions that a run uses: the given ones, or a stand-in that shows what they are worth."""

import random

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.traits.rows import GENERAL, PROPERTY, Row
from traitshot.traits.sources.describe import describe, table_of


def descriptions_for(classes: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The describe step, under `traits.use`."""
    if settings.traits.use == "none":
        logger.info("Descriptions: none (traits.use), so each class has only its name.")
        return table_of([Row(GENERAL, PROPERTY, "", "none")])
    if settings.traits.use == "bank":
        return describe(classes.assign(dataset=""), file=None, llm=Settings().llm, domain=None)
    given = describe(
        classes, file=settings.descriptions, llm=settings.llm, domain=settings.domain, device=settings.device
    )
    return shuffled(given) if settings.traits.use == "shuffled" else given


def shuffled(descriptions: pd.DataFrame) -> pd.DataFrame:
    """Every class gets another class's descriptions."""
    labels = sorted(set(descriptions["label"]) - {GENERAL})
    logger.info(f"Shuffled the descriptions of {len(labels)} classes (traits.use).")
    random.Random(0).shuffle(labels)
    moved = descriptions.replace({"label": dict(zip(labels, labels[1:] + labels[:1], strict=True))})
    return moved.sort_values("label", kind="stable", ignore_index=True)
