"""How often a saved model is right, and where it goes wrong."""

from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.checks import check_images
from traitshot.data.decoders import DECODER
from traitshot.data.groups import files_of, relatives
from traitshot.data.images import digest_of
from traitshot.data.names import label_of
from traitshot.data.splits import is_training, labels_in_use
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS, stored_thumbnail
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.comparison import class_metrics, label_metrics, metrics_of
from traitshot.evaluation.mistakes import confusion_counts, mistakes
from traitshot.model.model import BETWEEN_LABELS, UNUSUAL, Model, recorded_group
from traitshot.model.prediction import Predictions, predict


class Evaluation(NamedTuple):
    """`predictions` has a row for each photo that was scored: `path, label, picture, predicted, confidence`.

    Where photos have several `labels`, `label` and `predicted` list them, and an answer is right if all are.
    """

    metrics: dict[str, Any]
    predictions: pd.DataFrame

    @property
    def multi_label(self) -> bool:
        return "labels" in self.predictions

    @classmethod
    def of(
        cls,
        predictions: pd.DataFrame,
        seen_in_fitting: int = 0,
        unknown_class: int = 0,
        in_pool: int = 0,
        probabilities: pd.DataFrame | None = None,
    ) -> "Evaluation":
        """The numbers count the photos that were left out."""
        predicted, actual, groups = predictions["predicted"], predictions["label"], predictions.get("group")
        metrics = metrics_of(predicted, actual, predictions["confidence"], groups) | {
            "images": len(predictions),
            "left_out": {"seen_in_fitting": seen_in_fitting, "unknown_class": unknown_class, "in_pool": in_pool},
            "wrong": mistakes(predictions)[["path", "label", "predicted", "confidence"]].round(4).to_dict("records"),
        }
        if "labels" not in predictions:
            by_class = {
                "classes": class_metrics(predictions, probabilities),
                "confusion": confusion_counts(predictions),
            }
            return cls(metrics | by_class, predictions)
        del metrics["balanced_accuracy"]
        return cls(metrics | ({} if probabilities is None else label_metrics(predictions, probabilities)), predictions)

    def noting_marks(self, model: Model) -> "Evaluation":
        """Marks are more than labels, so the figures of a model that had them say so."""
        note = model.manifest.patches_note
        return self._replace(metrics=self.metrics | {"marks": note}) if note else self


def evaluate_model(model: Model, images: pd.DataFrame, read: Reader, runtime: Runtime) -> Evaluation:
    """Metrics on an index's test split or, without one, on all of it.

    Photos that the model saw are left out. So are their relatives, unless they belong to a test split.
    """
    has_split = not is_training(images).all()
    tests = _spelled_as(model, images[images["split"] == "test"] if has_split else images)
    known, seen = tests["label"].isin(model.labels), _seen(model, tests, read)
    if model.multi_label:
        tests, known = with_known_labels(model, tests), pd.Series(True, tests.index)
    related = _related(model, tests, read, seen) & known & ~seen
    if not has_split:
        seen |= related
    elif related.any():
        logger.info(
            f"{related.sum()} test photos are related to photos that the model was fitted on. They still count."
        )
    if not known.any():
        raise TraitshotError(
            f"The model knows none of the labels {some(tests['label'].unique())}. It has {some(model.labels)}."
        )
    if not known.all():
        lacking = some(tests.loc[~known, "label"].unique())
        logger.info(f"Left out {(~known).sum()} photos of classes that the model lacks: {lacking}.")
    if seen[known].all():
        raise TraitshotError(
            "The model was fitted on every one of these photos, or on a relative. Evaluate it on others."
        )
    if seen[known].any():
        also = ", or that are related to those" * bool((related & seen).any())
        logger.info(f"Left out {seen[known].sum()} photos that the model was fitted on{also}.")
    fresh = _outside_pool(model, unseen := tests[known & ~seen])
    found = predict(model, fresh["path"].tolist(), read, runtime, len(model.labels), keep=True)
    left_out = int(seen[known].sum()), int((~known).sum()), len(unseen) - len(fresh)
    probabilities = pd.DataFrame(found.by_class(), columns=model.labels)
    return Evaluation.of(_answered(model, fresh, found), *left_out, probabilities).noting_marks(model)


def share_right(model: Model, images: pd.DataFrame, read: Reader, runtime: Runtime) -> float:
    """Accuracy from 0 to 1 as scikit-learn means it: rows may have a `weight`, and a class the model lacks is wrong.

    Photos that the model was fitted on, with or without their labels, do not count, unless there are no others.
    Nor do near-copies of the labelled ones.
    """
    if (seen := _related(model, images, read, _seen(model, images, read))).any():
        logger.info(f"The model was fitted on {seen.sum()} of these {len(seen)} photos, or on their near-copies.")
    fresh = _outside_pool(model, images if seen.all() else images[~seen])
    table = with_predictions(model, _spelled_as(model, fresh), read, runtime)
    if model.multi_label:
        table["label"] = table["labels"].map(BETWEEN_LABELS.join)
    return float(np.average(table["predicted"] == table["label"], weights=table.get("weight")))


def with_predictions(model: Model, photos: pd.DataFrame, read: Reader, runtime: Runtime) -> pd.DataFrame:
    """Readable photos, each with its `predicted` label and its `confidence`. Their features stay in the store."""
    top = len(model.labels) if model.multi_label else 1
    return _answered(model, photos, predict(model, photos["path"].tolist(), read, runtime, top, keep=True))


def with_known_labels(model: Model, photos: pd.DataFrame) -> pd.DataFrame:
    """With only the `labels` that the model has, which `label` lists. A photo's other labels are not judged."""
    given, known = set(labels_in_use(photos)), set(model.labels)
    if given and not given & known:
        raise TraitshotError(f"The model knows none of the labels {some(sorted(given))}. It has {some(model.labels)}.")
    if given - known:
        logger.info(f"Left out the labels that the model lacks: {some(sorted(given - known))}. Their photos count.")
    labels = photos["labels"].map(lambda own: tuple(sorted(known.intersection(own))))
    return photos.assign(labels=labels, label=labels.map(BETWEEN_LABELS.join))


def _answered(model: Model, photos: pd.DataFrame, best: Predictions) -> pd.DataFrame:
    if model.multi_label:
        predicted, confidence = model.answers(torch.tensor(best.by_class()))
        return photos.assign(predicted=predicted, confidence=confidence)
    return photos.assign(predicted=pd.Index(model.labels)[best.classes[:, 0]], confidence=best.probabilities[:, 0])


def _seen(model: Model, images: pd.DataFrame, read: Reader) -> pd.Series:
    """A model holds its own decoder's pixel hashes, which differ from today's for deep and transparent images."""
    recorded = model.manifest.encoders[0].preprocessing
    if (decoder := recorded.decoder if recorded else 1) < DECODER:
        checks = check_images(images["path"].tolist(), read, decoder)
        images = images.assign(picture=[check.picture for check in checks])
    return model.has_seen(images)


def _related(model: Model, images: pd.DataFrame, read: Reader, seen: pd.Series) -> pd.Series:
    """The photos in a group with one that the model was fitted on. It holds no pictures, so the store's stand in."""
    labels = {pixel_hash: str(entry.label) for entry in model.manifest.classes for pixel_hash, _ in entry.photos}
    labels |= {pixel_hash: "" for pixel_hash, _ in model.manifest.support}  # with several labels, any may match
    here = set(images["picture"].str[:PIXEL_HASH_DIGITS])
    stored = {pixel_hash: stored_thumbnail(pixel_hash) for pixel_hash in labels if pixel_hash not in here}
    if lacking := sum(small is None for small in stored.values()):
        logger.info(
            f"This machine has no picture of {lacking} of the model's photos, so near-copies of them may count."
        )
    small = {digest_of(file): (labels[pixel_hash], file) for pixel_hash, file in stored.items() if file}
    shown = pd.DataFrame({"digest": list(small), "label": [label for label, _ in small.values()]}, dtype=str)
    given = images.get("given_group", pd.Series("", images.index)).map(recorded_group).isin(model.manifest.groups)
    fitted = pd.concat([shown, images[seen | given]], ignore_index=True).assign(group="fitted")
    files = files_of(images, read) | {digest: partial(bytes, file) for digest, (_, file) in small.items()}
    return pd.Series(images.index.isin(relatives(images, fitted, files)["row"]), images.index)


def _outside_pool(model: Model, images: pd.DataFrame) -> pd.DataFrame:
    """The photos that the model did not have among its unlabelled ones, or all if there are no others."""
    pooled = images["picture"].str[:PIXEL_HASH_DIGITS].isin(model.manifest.pool)
    if pooled.all():
        logger.info("The model learned from all these photos without their labels. It may do worse on new photos.")
        return images
    if pooled.any():
        logger.info(f"Left out {pooled.sum()} photos that the model learned from without their labels.")
    return images[~pooled]


def _spelled_as(model: Model, images: pd.DataFrame) -> pd.DataFrame:
    """With the model's own label for each class, which the data may also call by its name, if no other has that.

    To a model that gives one label, a photo with several is of a class that it lacks.
    """
    classes = model.manifest.classes
    names = Counter(entry.name for entry in classes)
    spelling = {entry.name: str(entry.label) for entry in classes if names[entry.name] == 1}
    spelling |= {entry.stands_for: str(entry.label) for entry in classes if entry.stands_for}
    spelling |= {label_of(label): label for label in model.labels} | {label: label for label in model.labels}
    given = images["labels"] if "labels" in images else images["label"].map(lambda label: (label,))
    if model.knows_only_good and spelling.keys() & (used := set(given.explode())):  # any other class is unusual
        spelling = dict.fromkeys(used, UNUSUAL) | spelling
    labels = given.map(lambda own: tuple(sorted({spelling.get(label, label) for label in own})))
    if model.multi_label:
        return images.assign(labels=labels)
    return images.assign(label=labels.map(BETWEEN_LABELS.join)).drop(columns="labels", errors="ignore")
