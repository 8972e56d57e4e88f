"""What a saved model says of new photos."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.core.features import plain_view
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.model.locating import patch_scores, shown
from traitshot.model.model import BETWEEN_LABELS, UNUSUAL, Model

UNKNOWN = "none of these"
NOTHING_TO_REJECT = (
    "A multi-label model gives no label to a photo that has none of its classes. Leave reject_unknown out."
)


class Predictions(NamedTuple):
    """For each image its best `classes` with their `probabilities`, its `familiarity`, and any `error`.

    An unreadable image has class -1 and NaN figures.
    """

    classes: np.ndarray
    probabilities: np.ndarray
    familiarity: np.ndarray
    error: np.ndarray

    def by_class(self) -> np.ndarray:
        """The probabilities in the order of the classes, if all were asked for."""
        return np.take_along_axis(self.probabilities, self.classes.argsort(1), 1)


def predict(
    model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, top: int = 1, keep: bool = False
) -> Predictions:
    """Only the `top` classes of each image are held, so memory does not follow the number of classes."""
    count, top = len(paths), min(top, len(model.labels))
    predictions = Predictions(
        np.full((count, top), -1), np.full((count, top), np.nan), np.full(count, np.nan), np.full(count, "", object)
    )
    start, needs_extras = 0, model.head.needs_extras if model.head.cascades else None
    details = patch_scores(model, paths, read, runtime, keep)
    for batch in model.extractor(runtime).batches(paths, read, keep=keep, needs_extras=needs_extras):
        rows = np.arange(start, start := start + len(batch.errors))
        predictions.error[rows] = batch.errors
        if batch.features:
            rows = rows[predictions.error[rows] == ""]
            features = plain_view(batch.features) | {name: own[rows] for name, own in details.items()}
            probabilities, familiarity = model.predict_proba(features)
            classes, chances = model.manifest.calibration.ranked(probabilities, top)
            predictions.classes[rows], predictions.probabilities[rows] = classes.numpy(), chances.numpy()
            predictions.familiarity[rows] = familiarity.numpy()
    if failed := [path for path, error in zip(paths, predictions.error, strict=True) if error]:
        logger.info(f"{len(failed)} of {count} images could not be read and have no label: {some(failed, 3)}.")
    return predictions


def unknown_threshold(model: Model) -> float:
    if model.multi_label:
        raise TraitshotError(NOTHING_TO_REJECT)
    if model.knows_only_good:
        raise TraitshotError(f"This model answers {UNUSUAL!r} for what it does not know. Leave reject_unknown out.")
    if (threshold := model.manifest.calibration.unknown_below) is None:
        raise TraitshotError(
            f'"{UNKNOWN}" needs held-out photos, and this model had under two unrelated ones per class. Add more.'
        )
    return threshold


def prediction_table(
    model: Model, paths: Sequence[str], read: Reader, runtime: Runtime, top: int = 1, reject_unknown: bool = False
) -> pd.DataFrame:
    """`path, label, confidence`, then `label_2, confidence_2` and so on, then `name` and `error`.

    With `reject_unknown`, a photo of no known class has no `label`, and `unknown` is true. A multi-label model's
    `label` and `name` list all of a photo's, and in place of the runners-up each class has a column `p(LABEL)`.
    """
    threshold = unknown_threshold(model) if reject_unknown else -np.inf
    predictions = predict(model, paths, read, runtime, len(model.labels) if model.multi_label else top)
    columns: dict[str, Any] = {"path": [shown(path) for path in paths]}
    if model.multi_label:
        return pd.DataFrame(columns | _several_labels(model, predictions) | {"error": predictions.error})
    labels = np.array([*(entry.label for entry in model.manifest.classes), None], object)  # -1 is None
    names = np.array([*(entry.name for entry in model.manifest.classes), None], object)
    unknown = predictions.familiarity < threshold
    predictions.classes[unknown], predictions.probabilities[unknown] = -1, np.nan
    for place in range(predictions.classes.shape[1]):
        suffix = f"_{place + 1}" if place else ""
        columns[f"label{suffix}"] = labels[predictions.classes[:, place]]
        columns[f"confidence{suffix}"] = predictions.probabilities[:, place].round(4)
    if model.knows_only_good:
        chance = predictions.probabilities[:, 0]
        columns[f"p({UNUSUAL})"] = np.where(predictions.classes[:, 0] == 1, chance, 1 - chance).round(6)
    columns["name"] = np.where(unknown, np.array(UNKNOWN, object), names[predictions.classes[:, 0]])
    if reject_unknown:
        columns["unknown"] = unknown
    return pd.DataFrame(columns | {"error": predictions.error})


def names_of(model: Model, answers: Iterable[str]) -> list[str]:
    """A multi-label model's answers in readable names."""
    names = {str(entry.label): entry.name for entry in model.manifest.classes} | {"": UNKNOWN}
    return [BETWEEN_LABELS.join(names.get(label, label) for label in own.split(BETWEEN_LABELS)) for own in answers]


def probability_columns(model: Model, probabilities: np.ndarray) -> dict[str, np.ndarray]:
    return {f"p({label})": own.round(4) for label, own in zip(model.labels, probabilities.T, strict=True)}


def _several_labels(model: Model, predictions: Predictions) -> dict[str, Any]:
    probabilities, readable = predictions.by_class(), predictions.error == ""
    labels, confidence = model.answers(torch.tensor(probabilities))
    return {
        "label": pd.Series(labels).where(readable),
        "confidence": confidence.round(4),
        **probability_columns(model, probabilities),
        "name": pd.Series(names_of(model, labels)).where(readable),
    }
