"""Which images are queries and which are shots. Both follow from content, never from names or order."""

import hashlib
from typing import Literal

import pandas as pd

from traitshot.core.errors import TraitshotError, some

QUERY_SHARE = 0.3


def query_set(images: pd.DataFrame) -> pd.DataFrame:
    """The test split, or else about 30% of each class's groups, the same for every seed."""
    images = by_label(images)
    return _ordered(images[_is_query(images)])


def support_set(images: pd.DataFrame, shots: int | Literal["all"], seed: int, *, hold_out: bool = True) -> pd.DataFrame:
    """`shots` training images of each class. Under one seed, fewer shots are a subset of more.

    No group gives a second image before every group has given one. With `hold_out=False`, data without a test split
    also offers its queries, after its other groups. An image with several labels is drawn for any of them, so a class
    may get more than `shots`. Those without a label are drawn as one more class, however few they are.
    """
    if shots != "all" and shots < 1:
        raise TraitshotError(f"Cannot draw {shots} shots. Use shots=all or a number from 1 up.")
    images = by_label(images)
    is_query = _is_query(images)
    offered = is_training(images) & ~(is_query & hold_out)
    groups, purpose = _groups(images)[offered], f"seed {seed}"
    turn = _draws(images["digest"][offered], purpose).groupby([images["label"][offered], groups]).rank(method="first")
    ranks = pd.DataFrame({"turn": turn, "late": is_query[offered], "draw": _draws(groups, purpose)})
    pool = images.loc[ranks.sort_values(["turn", "late", "draw"]).index]
    held_out = hold_out and bool((is_query & is_training(images)).any())
    _require_shots(pool, labels_in_use(images if hold_out or pool.empty else pool), shots, held_out)
    return _ordered(pool if shots == "all" else pool.groupby("label").head(shots))


def labels_in_use(images: pd.DataFrame) -> pd.Series:
    """The labels outside a validation split, which nothing reads when there is also a test split."""
    labels = by_label(images[images["split"] != "val"])["label"]
    return labels[labels != ""]


def lone_label(images: pd.DataFrame) -> str | None:
    """The label of all training photos, if they share one. Test photos may then show what is unusual beside it."""
    labels = images.loc[is_training(images), "label"].unique()
    return labels[0] if len(labels) == 1 and "labels" not in images else None


def by_label(images: pd.DataFrame) -> pd.DataFrame:
    """A row for each image and each of its `labels`, if it may have several. One that has none gets the label ""."""
    if "labels" in images:
        images = images.drop_duplicates(["path", "split"])
        images = images.assign(label=images["labels"]).explode("label").fillna({"label": ""}).astype({"label": str})
    return images.reset_index(drop=True)


def is_training(images: pd.DataFrame) -> pd.Series:
    """The rows outside the data's own test and validation splits."""
    return ~images["split"].isin(["test", "val"])


def _is_query(images: pd.DataFrame) -> pd.Series:
    in_test = images["split"] == "test"
    if in_test.any():
        return in_test
    groups = _groups(images)
    parts = pd.DataFrame({"label": images["label"], "group": groups})[is_training(images)].drop_duplicates()
    draws, labels = _draws(parts["group"], "query"), parts["label"]
    size = draws.groupby(labels).transform("size")
    # A class's queries are its lowest draws: those under the share, but at least one and at most half.
    count = (draws < QUERY_SHARE).groupby(labels).transform("sum").clip(lower=1).clip(upper=size // 2)
    chosen = draws.groupby(labels).rank(method="first") <= count
    return is_training(images) & ~groups.isin(parts["group"][~chosen])  # every class of a group must spare it


def _groups(images: pd.DataFrame) -> pd.Series:
    return images["group" if "group" in images else "digest"]


def _draws(digests: pd.Series, purpose: str) -> pd.Series:
    """A number in [0, 1) for each image or group, which depends only on its content and the purpose."""
    hashes = (hashlib.sha256(f"{purpose}:{digest}".encode()).digest() for digest in digests.tolist())
    return pd.Series([int.from_bytes(value[:6]) / 2**48 for value in hashes], index=digests.index, dtype=float)


def _require_shots(pool: pd.DataFrame, labels: pd.Series, shots: int | Literal["all"], held_out: bool) -> None:
    counts = pool["label"].value_counts().reindex(sorted(labels.unique()), fill_value=0).sort_values(kind="stable")
    if (counts == 0).any():
        raise TraitshotError(
            f"The class {some(counts.index[counts == 0])} has test images but none for training. "
            "Add training images under the same label, or remove the class."
        )
    if shots != "all" and not (short := counts[counts < shots]).empty:
        listed = ", ".join(f"{label!r} has {count}" for label, count in short.head(5).items())
        rest = f", and {len(short) - 5} more classes fall short" if len(short) > 5 else ""
        cause = " once the queries are held out" if held_out else ""
        raise TraitshotError(
            f"Too few training images for {shots} shots{cause}: {listed}{rest}. "
            f"Use shots=all, or shots={short.iloc[0]} or lower."
        )


def _ordered(rows: pd.DataFrame) -> pd.DataFrame:
    if "labels" in rows:
        rows = rows.assign(label=rows["labels"].map(lambda own: min(own, default=""))).drop_duplicates(
            ["path", "split"]
        )
    return rows.sort_values(["label", "digest", "path"], ignore_index=True)
