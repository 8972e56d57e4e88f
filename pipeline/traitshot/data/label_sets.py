"""Photos with several labels. While they are screened, a photo's labels travel as one text."""

from collections import Counter
from collections.abc import Iterable

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import NO_CLASS

BETWEEN = "\n"  # no label holds a control character
FEW_COPIES, COPIED_SHARE = 3, 0.25  # up to either, a class's photos under another label too are slips


def joined(labels: Iterable[str]) -> str:
    return BETWEEN.join(sorted(set(labels) - {NO_CLASS})) or NO_CLASS


def united(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each picture of a source and split, with the labels of all its rows."""
    keys = ["source", "split", "picture"]
    return rows.assign(label=rows.groupby(keys)["label"].transform(joined)).drop_duplicates(keys)


def one_row_a_label(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(label=rows["label"].str.split(BETWEEN)).explode("label", ignore_index=True)


def with_labels(images: pd.DataFrame) -> pd.DataFrame:
    """`labels` is a sorted tuple, and `label` is its first or ""."""
    labels = [() if text == NO_CLASS else tuple(text.split(BETWEEN)) for text in images["label"]]
    first = pd.Series([next(iter(own), "") for own in labels], images.index, str)
    return images.assign(label=first, labels=pd.Series(labels, images.index, object))


def refuse_shared_photos(rows: pd.DataFrame) -> None:
    """A class that shares many photos with others is a folder of copies, or the photos have several labels."""
    keys = ["source", "split", "picture"]
    distinct = rows.drop_duplicates([*keys, "label"])
    shared = distinct[distinct.duplicated(keys, keep=False)]
    sizes = distinct["label"].value_counts()
    counts = Counter(shared["label"]).most_common()
    if any(count > max(FEW_COPIES, COPIED_SHARE * sizes[label]) for label, count in counts):
        label, count = counts[0]
        pictures = shared.loc[shared["label"] == label, "picture"]
        others = sorted(set(shared.loc[shared["picture"].isin(pictures), "label"]) - {label})
        raise TraitshotError(
            f"{count} photos in {label!r} are also in {some(others)}. If it is a folder of copies and no class, "
            "leave it out with --exclude. If photos have several labels, add --multi-label."
        )
