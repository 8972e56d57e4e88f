"""Which classes a model has: those of its photos, and those that are known in words alone."""

import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.text import folded
from traitshot.data.classes import COLUMNS, class_table, readable
from traitshot.data.tables import read_table
from traitshot.traits.rows import GENERAL
from traitshot.traits.sources.description_file import matching_keys, read_entries

MISSPELT_FROM = 0.6  # difflib's ratio; "cta" and "cat" have 0.67


def classes_of(labels: Iterable[str], settings: Settings, needs_photos: bool = False) -> pd.DataFrame:
    """The class table for photos with these labels, with any described classes that `traits.extra_classes` admits.

    needs_photos: whether a method will be fitted that cannot learn a class from words alone.
    """
    known = set(labels)
    if not known and settings.class_names:
        known = set(read_table(settings.class_names, COLUMNS)["label"]) - {""}
    if not known and not settings.descriptions:
        raise TraitshotError("There are no labelled photos. Give some, or name the classes in a descriptions file.")
    classes = pd.DataFrame({"label": list(known), "name": list(map(readable, known))})
    if len(known) > 1:
        classes = class_table(known, settings.class_names, settings.dataset)
    extra = _extra_classes(classes, settings.descriptions, settings, needs_photos) if settings.descriptions else []
    if extra and known:
        logger.info(
            f"Classes with words and no photos: {some(extra)}. To leave them out, set traits.extra_classes=false."
        )
    if extra or len(known) < 2:
        return class_table([*known, *extra], settings.class_names, settings.dataset)
    return classes


def _extra_classes(classes: pd.DataFrame, file: Path, settings: Settings, needs_photos: bool) -> list[str]:
    entries, wanted = read_entries(file), settings.traits.extra_classes
    taken = {GENERAL, *map(folded, [*classes["label"], *classes["name"]])}
    spellings = {folded(key): key for key, rows in reversed(entries.items()) if any(row.weight for row in rows)}
    extra = sorted(key for spelling, key in spellings.items() if spelling not in taken)
    if wanted != "auto" or not extra:
        return extra if wanted else []

    keys = matching_keys(entries, classes)
    for label, name in zip(classes["label"], classes["name"], strict=True):
        for key in [] if keys[label] else extra:
            if _looks_like(key, label) or _looks_like(key, name):
                raise TraitshotError(
                    f"{file} describes {key!r}, which has no photos, and has no descriptions for {label!r}. Spell it "
                    "as the data does, or set traits.extra_classes=true if it is another class."
                )
    if len(classes) < 2:
        return extra
    if len(extra) > sum(map(bool, keys.values())):
        reason = "it describes more classes without photos than with them"
    elif needs_photos:
        reason = "a chosen method needs photos of every class"
    else:
        return extra
    logger.info(f"Only the classes with photos are taken from {file}, because {reason} (traits.extra_classes).")
    return []


def _looks_like(key: str, name: str) -> bool:
    """Whether one is the other with words left out, or with a slip in a word. Different numbers are no slip."""
    ours, theirs = (re.findall(r"[^\W\d]+|\d+", folded(readable(text))) for text in (key, name))
    rest = "".join(word for word in ours if word not in theirs), "".join(word for word in theirs if word not in ours)
    return not all(rest) or (not all(map(str.isdigit, rest)) and SequenceMatcher(None, *rest).ratio() >= MISSPELT_FROM)
