"""Splitting a data set by class: base classes to train on, and others to validate and to test on."""

import hashlib
from pathlib import Path
from typing import Literal

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.names import plain

PARTS = ("base", "val", "test")
PUBLISHED = Path(__file__).parent / "class_splits"
RECOGNISED = ("cifar-fs", "miniimagenet")  # FC100 has the classes of CIFAR-FS, so it must be asked for
VAL_SHARE, TEST_SHARE = 0.2, 0.3
FEWEST = 2


def class_parts(images: pd.DataFrame, split: str) -> pd.Series:
    """Each image's part. `auto` takes the data's own split of its classes, else a published one, else draws one."""
    labels = sorted(set(images["label"]))
    if split != "auto":
        part_of = _published(split, labels)
    elif own := _own(images):
        part_of, split = own, "the data's own split"
    elif known := [name for name in RECOGNISED if _listed(name).keys() == set(map(plain, labels))]:
        part_of, split = _published(known[0], labels), known[0]
    else:
        part_of, split = _drawn(labels), "a draw on their labels"
    counts = [list(part_of.values()).count(part) for part in PARTS]
    summary = ", ".join(f"{count} {part}" for count, part in zip(counts, PARTS, strict=True))
    if min(counts) < FEWEST:
        raise TraitshotError(f"Episodes need {FEWEST} classes in each part, and there are {summary}. Add classes.")
    logger.info(f"Classes: {summary}, by {split}.")
    return images["label"].map(part_of)


def capped(images: pd.DataFrame, most: int | Literal["all"]) -> pd.DataFrame:
    """At most so many images of each class, chosen and ordered by their content."""
    ordered = images.sort_values(["label", "digest", "path"])
    return (ordered if most == "all" else ordered.groupby("label").head(most)).reset_index(drop=True)


def _listed(split: str) -> dict[str, str]:
    lines = (line.split(":") for line in (PUBLISHED / f"{split}.txt").read_text(encoding="utf-8").splitlines())
    return {plain(label): part for part, labels in lines for label in labels.split()}


def _published(split: str, labels: list[str]) -> dict[str, str]:
    listed = _listed(split)
    if missing := sorted(listed.keys() - set(map(plain, labels))):
        raise TraitshotError(f"The data lacks the classes {some(missing)} of {split}. Use ecer.split=auto.")
    return {label: listed[plain(label)] for label in labels if plain(label) in listed}


def _own(images: pd.DataFrame) -> dict[str, str]:
    """The data's train, val and test splits, if it has all three and no class is in two of them."""
    pairs = images[["label", "split"]].drop_duplicates()
    if set(pairs["split"]) != {"train", "val", "test"} or not pairs["label"].is_unique:
        return {}
    return dict(zip(pairs["label"], pairs["split"].replace("train", "base"), strict=True))


def _drawn(labels: list[str]) -> dict[str, str]:
    order = sorted(labels, key=lambda label: hashlib.sha256(label.encode()).digest())
    test, val = (max(FEWEST, round(share * len(labels))) for share in (TEST_SHARE, VAL_SHARE))
    return {label: "test" if at < test else "val" if at < test + val else "base" for at, label in enumerate(order)}
