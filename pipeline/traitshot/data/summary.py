"""What an index holds, in words and figures."""

import posixpath
from typing import Any

import pandas as pd

from traitshot.core.errors import some
from traitshot.data.inventory import Index
from traitshot.data.splits import is_training

KINDS_SHOWN = 4


def class_counts(index: Index) -> pd.DataFrame:
    """A row per label, with its number of `train`, `test` and `val` photos."""
    images = index.images
    if "labels" in images:
        images = images.assign(label=images["labels"]).explode("label", ignore_index=True)
    return pd.crosstab(images["label"], images["split"].replace("", "train")).reindex(
        columns=["train", "test", "val"], fill_value=0
    )


def totals(index: Index) -> tuple[int, int]:
    """The numbers of training and test photos, which with several labels are not the sums of the classes'."""
    return int(is_training(index.images).sum()), int((index.images["split"] == "test").sum())


def figures(index: Index) -> dict[str, Any]:
    """What `traitshot check --json` prints."""
    counts = class_counts(index)
    return {
        "layout": "+".join(reading.layout for reading in index.readings),
        "classes": counts[["train", "test"]].to_dict("index"),
        "unlabelled": len(index.unlabelled),
        "skipped": len(index.skipped),
        "validation": int(counts["val"].sum()),
        "groups": index.images["group"].nunique(),
        "near_copies_in_test": len(index.near_copies_in_test),
        "marks": len(index.marks),
        "corrected": index.corrected,
        "ignored": {kind: len(paths) for kind, paths in ignored(index).items()},
    }


def ignored(index: Index) -> dict[str, list[str]]:
    """The files of all the sources that play no part, by kind, the commonest first."""
    kinds: dict[str, list[str]] = {}
    for reading in index.readings:
        for kind, paths in reading.ignored.items():
            kinds.setdefault(kind, []).extend(paths)
    return dict(sorted(kinds.items(), key=lambda item: -len(item[1])))


def unlabelled_folders(index: Index) -> str:
    return some(dict.fromkeys(f"{posixpath.dirname(path) or '.'}/" for path in index.unlabelled["path"]), 3)


def brief_summary(index: Index) -> list[str]:
    """A few lines. Photos that a caller listed itself get only the notes."""
    lines = [f"Read {reading.path} as {reading.how}." for reading in index.readings]
    if lines:
        counts = class_counts(index)
        classes = f"Classes: {len(counts)} ({some(counts.index, 4)}). " if len(counts) else ""
        train, test = totals(index)
        photos = [f"{train} train, {test} test" if test else f"{train} labelled"]
        others = {"unlabelled": len(index.unlabelled), "skipped": len(index.skipped)}
        photos += [f"{count} {kind}" for kind, count in others.items() if count]
        lines.append(f"{classes}Photos: {', '.join(photos)}.")
    if lines and not index.unlabelled.empty and not index.images.empty:
        lines.append(f"The photos without a label are in {unlabelled_folders(index)}.")
    if not index.skipped.empty:
        repeated = int(index.skipped["reason"].str.startswith("same picture").sum())
        kinds = {"unreadable": len(index.skipped) - repeated, "repeated": repeated}
        first = index.skipped.iloc[0]
        lines.append(
            f"Skipped {len(index.skipped)} of {len(index.skipped) + len(index.images)} images: "
            f"{', '.join(f'{count} {kind}' for kind, count in kinds.items() if count)}. "
            f"The first is {first['path']!r}: {first['reason']}."
        )
    if shown := [f"{kind} ({len(paths)})" for kind, paths in ignored(index).items()]:
        lines.append(f"Ignored: {', '.join(shown[:KINDS_SHOWN])}{' and more' * (len(shown) > KINDS_SHOWN)}.")
    return lines + notes(index)


def notes(index: Index) -> list[str]:
    """What a user might not expect of the photos that are kept."""
    counts, images = class_counts(index), index.images
    lines = [note for reading in index.readings for note in dict.fromkeys(reading.notes)]
    lines += [f"Labels that a later source corrected: {index.corrected}."] if index.corrected else []
    if counts["val"].any():
        lines.append(f"Validation photos, which are not used because there is a test split: {counts['val'].sum()}.")
    if counts["train"].any() and (untrained := counts.index[counts["train"] == 0].tolist()):
        lines.append(f"There is no training photo of {some(untrained)}.")
    if twins := images.loc[images.duplicated("picture"), "path"].tolist():
        lines.append(f"The test split is kept whole, but {len(twins)} of its images repeat another: {some(twins, 2)}.")
    return lines + _related(index)


def _related(index: Index) -> list[str]:
    images, leaked, lines = index.images, index.near_copies_in_test, []
    if (groups := images["group"].nunique()) < len(images):
        largest = images.loc[images["group"] == images["group"].mode()[0], "path"]
        lines.append(
            f"Related photos stay together: the {len(images)} photos form {groups} group{'s' * (groups > 1)}. "
            f"The largest has {some(largest, 2)}."
        )
    trained = images.loc[is_training(images), "group"]
    if (shared := images.loc[(images["split"] == "test") & images["group"].isin(trained), "path"]).size:
        named = f"{leaked['path'][0]!r} is a near-copy of {leaked['of'][0]!r}" if len(leaked) else some(shared, 2)
        lines.append(
            f"Test photos that are related to a training photo: {len(shared)} ({named}). "
            "The split is kept as it is, so its score may be too high."
        )
    return lines
