"""Setting aside the photos that cannot be used: the unreadable, the repeated and those labelled again later."""

from collections.abc import Callable

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.checks import Verdict, check_images
from traitshot.data.duplicates import duplicate_reasons
from traitshot.data.splits import is_training


def with_verdicts(rows: pd.DataFrame, read: Callable[[str], bytes]) -> pd.DataFrame:
    """The rows with `digest` and `picture`, or a `reason`. Those that have a reason already are not opened."""
    unknown = rows[rows["reason"] == ""]
    verdicts = pd.DataFrame(
        check_images(unknown["path"].tolist(), read), unknown.index, list(Verdict._fields), dtype=str
    )
    verdicts = verdicts.reindex(rows.index, fill_value="")
    return rows.assign(
        digest=verdicts["digest"], picture=verdicts["picture"], reason=rows["reason"] + verdicts["problem"]
    )


def corrected(rows: pd.DataFrame) -> tuple[pd.DataFrame, int]:
    """Each picture as the last `source` that has it labels it, and how many labels that changed.

    A picture that any source tests on stays a test photo.
    """
    is_latest = rows["source"] == rows.groupby("picture")["source"].transform("max")
    latest, earlier = rows[is_latest], rows[~is_latest]
    is_test = latest["picture"].isin(earlier.loc[earlier["split"] == "test", "picture"])
    pairs = earlier.merge(latest, on="picture")
    changed = pairs.loc[pairs["label_x"] != pairs["label_y"], "picture"].nunique()
    return latest.assign(split=latest["split"].mask(is_test, "test")), int(changed)


def without_repeats(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to keep, and the others with their reasons."""
    reasons = duplicate_reasons(rows)
    return rows.drop(list(reasons)), rows.loc[list(reasons)].assign(reason=list(reasons.values()))


def require_every_class(kept: pd.DataFrame, dropped: pd.DataFrame) -> None:
    """Refuse to go on without a class whose training photos are all among the `dropped`."""
    lost = dropped[is_training(dropped) & ~dropped["label"].isin(["", *kept.loc[is_training(kept), "label"].unique()])]
    if not lost.empty:
        raise unusable(f"No usable training image is left in the class {some(sorted(set(lost['label'])))}", lost)


def unusable(subject: str, dropped: pd.DataFrame) -> TraitshotError:
    first = dropped.iloc[0]
    return TraitshotError(
        f"{subject} ({first['path']!r}: {first['reason']}). Add readable images, such as JPEG or PNG, or exclude it."
    )
