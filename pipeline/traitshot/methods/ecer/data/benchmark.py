"""Which images and classes a run trains, validates and tests on."""

from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from traitshot.config.ecer import ECERSettings
from traitshot.data.class_parts import PARTS, capped, class_parts
from traitshot.data.classes import class_table
from traitshot.data.index import index_data


class Part(NamedTuple):
    """`images` has `path, label, digest`, and `classes` has `label, name, dataset`. Both are sorted by label."""

    images: pd.DataFrame
    classes: pd.DataFrame


def index_parts(settings: ECERSettings, most: int | Literal["all"]) -> dict[str, Part]:
    """The base, validation and test classes. All of `test_data`, if it is given, stands in for the last."""
    images = index_data(settings.data, near_copies=False).images  # published episodes know no groups
    part_of = class_parts(images, settings.split)
    # Named as a whole, because a data set is not recognised from a few of its classes.
    classes = class_table(images["label"], settings.class_names)
    parts = {part: _part(images[part_of == part], classes, most) for part in PARTS}
    if settings.test_data:
        images = index_data(settings.test_data, near_copies=False).images
        parts["test"] = _part(images, class_table(images["label"], settings.class_names), most)
    return parts


def data_of(part: str, settings: ECERSettings) -> Path:
    return (part == "test" and settings.test_data) or settings.data


def _part(images: pd.DataFrame, classes: pd.DataFrame, most: int | Literal["all"]) -> Part:
    own = classes[classes["label"].isin(images["label"])].reset_index(drop=True)
    return Part(capped(images, most)[["path", "label", "digest"]], own)
