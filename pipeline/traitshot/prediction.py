"""What a saved model says of new photos, and how often it is right."""

import os
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from traitshot.core.console import say
from traitshot.core.errors import TraitshotError, some
from traitshot.data.splits import is_training
from traitshot.encoders.extraction import Reader
from traitshot.encoders.features import plain_view
from traitshot.encoders.runtime import Runtime
from traitshot.metrics import accuracy_metrics, calibration_error
from traitshot.model import Model

UNKNOWN = "none of these"


class Answers(NamedTuple):
    """For each image its best `classes` with their `probabilities`, its `familiarity`, and any `error`.

    An unreadable image has class -1 and NaN figures.
    """

    classes: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    error: np.ndarray


def answer(
    model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, top: int = 1, keep: bool = False
) -> Answers:
    """Only the `top` classes of each image are held, so memory does not follow the number of classes."""
    count, top = len(paths), min(top, len(model.labels))
    answers = Answers(
        np.full((count, top), -1), np.full((count, top), np.nan), np.full(count, np.nan), np.full(count, "", object)
    )
    start = 0
    for batch in model.extractor(runtime).batches(paths, read, keep=keep):
        rows = np.arange(start, start := start + len(batch.errors))
        answers.error[rows] = batch.errors
        if batch.features:
            rows = rows[answers.error[rows] == ""]
            probabilities, familiarity = model.judge(plain_view(batch.features))
            best = probabilities.topk(top)
            answers.classes[rows], answers.probabilities[rows] = best.indices.numpy(), best.values.numpy()
            answers.familiarity[rows] = familiarity.numpy()
    if failed := [path for path, error in zip(paths, answers.error, strict=True) if error]:
        say(f"{len(failed)} of {count} images could not be read and have no label: {some(failed, 3)}.")
    return answers


def unknown_threshold(model: Model) -> float:
    if (threshold := model.manifest.calibration.unknown_below) is None:
        raise TraitshotError(
            f'"{UNKNOWN}" needs held-out photos, and this model had one a class. Fit it on two or more.'
        )
    return threshold


def prediction_table(
    model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, top: int = 1, reject_unknown: bool = False
) -> pd.DataFrame:
    """`path, label, confidence`, then `label_2, confidence_2` and so on, then `name` and `error`.

    With `reject_unknown`, a photo of no known class has no `label`, and `unknown` is true.
    """
    threshold = unknown_threshold(model) if reject_unknown else -np.inf
    answers = answer(model, paths, read, runtime, top)
    labels = np.array([*(entry.label for entry in model.manifest.classes), None], object)  # -1 is None
    names = np.array([*(entry.name for entry in model.manifest.classes), None], object)
    unknown = answers.familiarity < threshold
    answers.classes[unknown], answers.probabilities[unknown] = -1, np.nan
    columns: dict[str, Any] = {"path": [os.fsencode(path).decode(errors="backslashreplace") for path in paths]}
    for place in range(answers.classes.shape[1]):
        suffix = f"_{place + 1}" if place else ""
        columns[f"label{suffix}"] = labels[answers.classes[:, place]]
        columns[f"confidence{suffix}"] = answers.probabilities[:, place].round(4)
    columns["name"] = np.where(unknown, np.array(UNKNOWN, object), names[answers.classes[:, 0]])
    if reject_unknown:
        columns["unknown"] = unknown
    return pd.DataFrame(columns | {"error": answers.error})


def evaluate_model(model: Model, images: pd.DataFrame, read: Reader, runtime: Runtime) -> dict[str, Any]:
    """Metrics on an index's test split or, without one, on all of it. Photos the model saw are left out."""
    tests = images[images["split"] == "test"] if not is_training(images).all() else images
    known, seen = tests["label"].isin(model.labels), model.has_seen(tests)
    if not known.any():
        raise TraitshotError(
            f"The model knows none of the labels {some(tests['label'].unique())}. It has {some(model.labels)}."
        )
    if not known.all():
        lacking = some(tests.loc[~known, "label"].unique())
        say(f"Left out {(~known).sum()} photos of classes that the model lacks: {lacking}.")
    if seen[known].all():
        raise TraitshotError("The model was fitted on every one of these photos. Evaluate it on others.")
    if seen[known].any():
        say(f"Left out {seen[known].sum()} photos that the model was fitted on.")
    tests = tests[known & ~seen]
    answers = answer(model, tests["path"].tolist(), read, runtime, keep=True)
    predicted, actual = answers.classes[:, 0], pd.Index(model.labels).get_indexer(pd.Index(tests["label"]))
    right = pd.Series(predicted == actual).groupby(tests["label"].to_numpy())
    return {
        **accuracy_metrics(predicted, actual),
        "ece": calibration_error(answers.probabilities[:, 0], predicted == actual),
        "images": len(tests),
        "left_out": {"seen_in_fitting": int(seen[known].sum()), "unknown_class": int((~known).sum())},
        "classes": {label: {"accuracy": round(100 * float(own.mean()), 2), "images": len(own)} for label, own in right},
    }
