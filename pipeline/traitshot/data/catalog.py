"""The public data sets that are known by their class names, with their CLIP templates and domain hints."""

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

from traitshot.core.errors import TraitshotError
from traitshot.core.resources import PROMPTS

CLASS_LISTS = Path(__file__).parent / "class_lists"
DEFAULT_DOMAIN = "real-world"


class DataSet(NamedTuple):
    """`domain` reads well in "<domain> images". Fewer than `min_classes` never pass for the set."""

    domain: str
    min_classes: int = 3


CATALOG = {
    "aircraft": DataSet("aircraft"),
    "caltech101": DataSet(DEFAULT_DOMAIN),
    "cars": DataSet("car"),
    "cifar100": DataSet(DEFAULT_DOMAIN, min_classes=16),  # everyday names, but its templates speak of tiny images
    "dtd": DataSet("texture"),
    # These two have everyday class names but unusual images, so a false match would do harm.
    "eurosat": DataSet("satellite", min_classes=5),
    "fashion-mnist": DataSet("greyscale clothing", min_classes=8),
    "flowers102": DataSet("flower"),
    "food101": DataSet("food"),
    "imagenet": DataSet(DEFAULT_DOMAIN),
    "pets": DataSet("pet"),
    "sun397": DataSet("scene"),
    "ucf101": DataSet("human action"),
}


def recognise(labels: Collection[str]) -> str:
    """The id of the set that these classes are, or are a part of, or "" if there is none.

    Either all the labels are classes of the set, or most of them are and they cover half of the set.
    """
    keys = [_key_of(label) for label in labels]
    matches = []
    for dataset, known in CATALOG.items():
        shared, size = sum(key in _keys_of(dataset) for key in keys), len(_classes_of(dataset))
        if shared >= known.min_classes and (shared == len(keys) or 2 * shared >= max(size, len(keys) + 1)):
            matches.append((-shared, size, dataset))
    return min(matches)[2] if matches else ""


def published_name(dataset: str, label: str) -> str | None:
    """The name behind a label that is a code or a raw folder name in this set. WordNet ids need no set."""
    return imagenet_names().get(label) or (_aliases_of(dataset).get(label) if dataset else None)


def imagenet_names() -> dict[str, str]:
    """WordNet id to class name, for ImageNet's 1,000 classes."""
    return _aliases_of("imagenet")


def domain_for(dataset: str) -> str:
    """What kind of images the set has, as in "satellite images". "" stands for any other data."""
    return CATALOG[dataset].domain if dataset else DEFAULT_DOMAIN


def templates_for(dataset: str) -> list[str]:
    """The set's CLIP templates, each with one `{}` for the class name. "" stands for any other data."""
    file = PROMPTS / "templates" / f"{dataset or 'default'}.txt"
    lines = file.read_text(encoding="utf-8-sig").splitlines() if file.is_file() else []
    templates = [line.strip() for line in lines if line.strip()]
    if not templates or any(re.findall(r"\{\}|[{}]", template) != ["{}"] for template in templates):
        raise TraitshotError(f"{file} is missing or malformed. Write one template a line, each with one {{}}.")
    return templates


@cache
def _classes_of(dataset: str) -> list[list[str]]:
    """Each class's name, then its aliases: the tab-separated lines of the set's class list."""
    lines = (CLASS_LISTS / f"{dataset}.txt").read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines]


@cache
def _aliases_of(dataset: str) -> dict[str, str]:
    return {alias: name for name, *aliases in _classes_of(dataset) for alias in aliases}


@cache
def _keys_of(dataset: str) -> frozenset[str]:
    return frozenset(_key_of(spelling) for spellings in _classes_of(dataset) for spelling in spellings)


def _key_of(name: str) -> str:
    """The words in any order and case: copies of one set write both `2012 Audi S4` and `Audi_S4_2012`."""
    return " ".join(sorted(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())))
