"""Which photos and classes are confused, from a table with each photo's `label`, `predicted` and `confidence`."""

import pandas as pd


def mistakes(predictions: pd.DataFrame) -> pd.DataFrame:
    """The wrong rows, the most confident first."""
    wrong = predictions[predictions["label"] != predictions["predicted"]]
    return wrong.sort_values("confidence", ascending=False, kind="stable")


def confusion_counts(predictions: pd.DataFrame) -> dict[str, dict[str, int]]:
    """The confusion matrix without its zeros: the number of photos by true label, then by predicted label."""
    by_label = predictions.groupby("label")["predicted"]
    return {str(label): {str(chosen): n for chosen, n in own.value_counts().items()} for label, own in by_label}


def confused_pairs(predictions: pd.DataFrame) -> list[pd.DataFrame]:
    """For each pair of classes, the photos of either that were taken for the other. The largest pair is first."""
    wrong = mistakes(predictions)
    both = wrong[["label", "predicted"]]
    return sorted((rows for _, rows in wrong.groupby([both.min(axis=1), both.max(axis=1)])), key=len, reverse=True)


def confusion_matrix(predictions: pd.DataFrame, classes: int) -> pd.DataFrame:
    """True labels down and predicted labels across, for at most so many `classes`: those that are confused most."""
    pairs = predictions.groupby(["label", "predicted"]).size().sort_values(ascending=False, kind="stable")
    by_need = [label for pair in sorted(pairs.index, key=lambda pair: pair[0] == pair[1]) for label in pair]
    labels = sorted(list(dict.fromkeys(by_need))[:classes])
    return pairs.unstack(fill_value=0).reindex(index=labels, columns=labels, fill_value=0)
