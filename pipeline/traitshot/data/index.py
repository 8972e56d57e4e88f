"""The index: every usable image of a data set, and the reason why each of the others is not."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.checks import Verdict, check_images
from traitshot.data.duplicates import duplicate_reasons
from traitshot.data.layouts import list_entries
from traitshot.data.layouts.entry import Entry
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training


@dataclass(frozen=True)
class Index:
    """`images` has `path, label, split, digest, picture`, `skipped` has `path, label, reason`, and
    `unlabelled` has `path, split`."""

    images: pd.DataFrame
    skipped: pd.DataFrame
    unlabelled: pd.DataFrame

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return iter((self.images, self.skipped))


def index_data(
    data: Path,
    *,
    layout: str = "auto",
    exclude: Sequence[str] = (),
    for_fitting: bool = True,
    require_labels: bool = True,
) -> Index:
    """Recognise the layout of `data`, and check every image that it lists. Fitting needs one of each class."""
    entries = list_entries(data)
    if not entries:
        raise TraitshotError(f"There are no images in {data}. Put them in a sub-folder for each class.")
    if require_labels and not any(entry.label for entry in entries):
        raise TraitshotError(
            f"No image in {data} has a label. Put them in a sub-folder for each class, "
            "or give a table of path and label as the data."
        )
    try:
        candidates = pd.DataFrame(entries, columns=list(Entry._fields), dtype=str)
    except UnicodeEncodeError as error:
        raise TraitshotError(f"The name {error.object!a} in {data} is not UTF-8. Rename it.") from error
    return screen(candidates, DataReader(data), for_fitting=for_fitting, require_labels=require_labels)


def screen(
    candidates: pd.DataFrame, read: Callable[[str], bytes], *, for_fitting: bool = True, require_labels: bool = True
) -> Index:
    """Set aside the unlabelled, unreadable and repeated images. Rows come back sorted by label and path.

    `candidates` has the text columns `path`, `label` and, optionally, `split`. `read` gives a path's bytes.
    Where there is no test split, the validation split takes its place.
    """
    rows = candidates.reindex(columns=list(Entry._fields), fill_value="").astype(str).reset_index(drop=True)
    unlabelled = rows[rows["label"] == ""].assign(reason="no label: not in a class folder, or an empty cell")
    rows = rows.drop(unlabelled.index).reset_index(drop=True)
    if not (rows["split"] == "test").any():
        rows["split"] = rows["split"].replace("val", "test")

    verdicts = pd.DataFrame(check_images(rows["path"].tolist(), read), columns=list(Verdict._fields), dtype=str)
    rows = rows.join(verdicts.rename(columns={"problem": "reason"}))
    unreadable = rows[rows["reason"] != ""]
    readable = rows.drop(unreadable.index)
    reasons = duplicate_reasons(readable)
    repeated = readable.loc[list(reasons)].assign(reason=list(reasons.values()))
    kept = readable.drop(repeated.index)

    if (for_fitting or kept.empty) and (require_labels or not rows.empty):
        _require_images(kept, pd.concat([unreadable, repeated]))
    _report({"unreadable": unreadable, "repeated": repeated}, kept)
    skipped = pd.concat([unreadable, repeated])
    return Index(
        _tidy(kept, ["path", "label", "split", "digest", "picture"]),
        _tidy(skipped, ["path", "label", "reason"]),
        unlabelled[["path", "split"]].reset_index(drop=True),
    )


def _require_images(kept: pd.DataFrame, dropped: pd.DataFrame) -> None:
    if kept.empty and dropped.empty:
        raise TraitshotError("There are no labelled images. Give at least one for each class.")
    lost = dropped[is_training(dropped) & ~dropped["label"].isin(kept.loc[is_training(kept), "label"])]
    if kept.empty:
        subject, lost = "No usable image is left", dropped
    elif not lost.empty:
        subject = f"No usable training image is left in the class {some(sorted(set(lost['label'])))}"
    else:
        return
    first = lost.iloc[0]
    raise TraitshotError(f"{subject} ({first['path']!r}: {first['reason']}). Mend or replace the images.")


def _report(dropped: dict[str, pd.DataFrame], kept: pd.DataFrame) -> None:
    """One line for what was skipped, and one if the test split repeats itself."""
    kinds = {kind: rows for kind, rows in dropped.items() if not rows.empty}
    if kinds:
        total = sum(map(len, kinds.values()))
        counts = ", ".join(f"{len(rows)} {kind}" for kind, rows in kinds.items())
        first = next(iter(kinds.values())).iloc[0]
        logger.info(
            f"Skipped {total} of {total + len(kept)} images: {counts}. "
            f"The first is {first['path']!r}: {first['reason']}."
        )
    if twins := kept.loc[kept.duplicated("picture"), "path"].tolist():
        logger.info(f"The test split is kept whole, but {len(twins)} of its images repeat another: {some(twins, 2)}.")


def _tidy(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    return rows[columns].astype(str).sort_values(["label", "path", *columns[2:]], ignore_index=True)
