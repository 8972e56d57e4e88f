"""The public data sets that are known by their class names, with their CLIP templates and domain hints."""

import re
from collections import Counter
from collections.abc import Collection
from functools import cache
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.core.resources import prompt_file

CLASS_LISTS = Path(__file__).parent / "class_lists"
DEFAULT_DOMAIN = "real-world"
NEARLY_ALL = 0.9

# Each set's domain, which reads well in "<domain> images".
CATALOG = {
    "aircraft": "aircraft",
    "caltech101": DEFAULT_DOMAIN,
    "cars": "car",
    "cifar100": DEFAULT_DOMAIN,
    "dtd": "texture",
    "eurosat": "satellite",
    "fashion-mnist": "greyscale clothing",
    "flowers102": "flower",
    "food101": "food",
    "imagenet": DEFAULT_DOMAIN,
    "pets": "pet",
    "sun397": "scene",
    "ucf101": "human action",
}


def recognise(labels: Collection[str]) -> str:
    """The id of the set whose classes these are, or "" if there is none.

    A few names prove nothing: a bass may be a fish or a guitar. Only WordNet ids speak for themselves.
    """
    if labels and all(label in imagenet_names() for label in labels):
        return "imagenet"
    keys = Counter(map(_key_of, labels))
    for dataset in CATALOG:
        classes = [keys.keys() & spellings for spellings in _keys_of(dataset)]
        shared = sum(keys[key] for key in set().union(*classes))
        if sum(map(bool, classes)) >= NEARLY_ALL * len(classes) and shared >= NEARLY_ALL * len(labels):
            return dataset
    return ""


def published_name(dataset: str, label: str) -> str | None:
    """The name behind a label that is a code or a raw folder name in this set. WordNet ids need no set."""
    return imagenet_names().get(label) or (_aliases_of(dataset).get(label) if dataset else None)


def imagenet_names() -> dict[str, str]:
    """WordNet id to class name, for ImageNet's 1,000 classes."""
    return _aliases_of("imagenet")


def domain_for(dataset: str) -> str:
    """What kind of images the set has, as in "satellite images". "" stands for any other data."""
    return CATALOG[dataset] if dataset else DEFAULT_DOMAIN


def templates_for(dataset: str) -> list[str]:
    """The set's CLIP templates, each with one `{}` for the class name. "" stands for any other data."""
    file = prompt_file(f"templates/{dataset or 'default'}.txt")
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
def _keys_of(dataset: str) -> list[set[str]]:
    return [set(map(_key_of, spellings)) for spellings in _classes_of(dataset)]


def _key_of(name: str) -> str:
    """The words in any order and case: copies of one set write both `2012 Audi S4` and `Audi_S4_2012`."""
    return " ".join(sorted(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())))
