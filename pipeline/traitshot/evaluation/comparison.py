"""Heads judged on a query set. The pipeline, the benchmark and `evaluate` all get their figures here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.special import bdtr

from traitshot.config.settings import Settings
from traitshot.core.features import Features, among, plain_view
from traitshot.core.metrics import accuracy_metrics, auroc, calibration_error, percent
from traitshot.methods.head import Head
from traitshot.methods.needs import needed_by
from traitshot.model.model import BETWEEN_LABELS

REFERENCE = "linear_probe"
SIGNIFICANCE = 0.05


def predict_with(
    heads: Mapping[str, Head], queries: Iterable[Features], labels: Iterable[str], settings: Settings
) -> pd.DataFrame:
    """Each method's label for each query, a column per method, in one pass over the features."""
    best, classes = defaultdict(list), pd.Index(list(labels))
    reads = {name: needed_by(settings, name).features for name in heads}
    for batch in map(plain_view, queries):
        for name, head in heads.items():
            best[name].append(head.scores(among(batch, reads[name])).argmax(1))
    return pd.DataFrame({name: classes[torch.cat(parts).numpy()] for name, parts in best.items()})


def metrics_of(
    predicted: pd.Series, actual: pd.Series, confidence: pd.Series | None = None, groups: pd.Series | None = None
) -> dict[str, Any]:
    """Accuracy and, given each prediction's confidence, the expected calibration error."""
    metrics = accuracy_metrics(
        np.asarray(predicted), np.asarray(actual), None if groups is None else np.asarray(groups)
    )
    if confidence is not None:
        metrics["ece"] = calibration_error(np.asarray(confidence), np.asarray(predicted) == np.asarray(actual))
    return metrics


def compare(predictions: pd.DataFrame, actual: pd.Series, groups: pd.Series | None = None) -> dict[str, dict[str, Any]]:
    """Each column's metrics, with its lead in points over the linear probe if there is one."""
    metrics = {str(name): metrics_of(predicted, actual, groups=groups) for name, predicted in predictions.items()}
    for name in metrics.keys() - {REFERENCE} if REFERENCE in metrics else ():
        metrics[name][f"over_{REFERENCE}"] = round(metrics[name]["accuracy"] - metrics[REFERENCE]["accuracy"], 2)
    return metrics


def class_metrics(predictions: pd.DataFrame, probabilities: pd.DataFrame | None = None) -> dict[str, dict[str, Any]]:
    """Each class against the rest, in percent. `accuracy` is its recall. `probabilities` has a column a label."""
    metrics, answers = {}, predictions["predicted"].value_counts()
    for label, right in (predictions["predicted"] == predictions["label"]).groupby(predictions["label"]):
        recall, own = round(100 * float(right.mean()), 2), (predictions["label"] == label).to_numpy()
        metrics[str(label)] = {
            "accuracy": recall,
            "images": len(right),
            "precision": round(100 * float(right.sum() / answers[label]), 2) if label in answers else None,
            "recall": recall,
            "auroc": None if probabilities is None else auroc(probabilities[label].to_numpy(), own),
        }
    return metrics


def label_metrics(predictions: pd.DataFrame, probabilities: pd.DataFrame) -> dict[str, Any]:
    """For photos with several `labels`: the figures of each class that some photo has, and their means, in percent."""
    from sklearn.metrics import average_precision_score

    classes, answers = {}, predictions["predicted"].str.split(BETWEEN_LABELS)
    for label, chances in probabilities.items():
        own, chosen = (np.array([label in cell for cell in cells]) for cells in (predictions["labels"], answers))
        if own.any():
            classes[str(label)] = {
                "images": int(own.sum()),
                "precision": percent(own[chosen].mean()) if chosen.any() else None,
                "recall": percent(chosen[own].mean()),
                "average_precision": percent(average_precision_score(own, chances)),
                "auroc": auroc(chances.to_numpy(), own),
            }
    means = (
        pd.DataFrame(classes.values(), columns=["recall", "average_precision", "auroc"], dtype=float).mean().round(2)
    )
    return {f"mean_{name}": None if pd.isna(mean) else mean for name, mean in means.items()} | {"classes": classes}


class PairedTest(NamedTuple):
    """Of two methods on the same photos: how many only the first got right, and how many only the second."""

    wins: int
    losses: int

    @classmethod
    def of(cls, first: pd.Series, second: pd.Series, actual: pd.Series) -> "PairedTest":
        one, other = (np.asarray(predicted) == np.asarray(actual) for predicted in (first, second))
        return cls(int((one & ~other).sum()), int((other & ~one).sum()))

    @property
    def p(self) -> float:
        """McNemar's exact test: the chance of a split this uneven, either way, between equally accurate methods."""
        return min(1.0, 2 * float(bdtr(min(self), sum(self), 0.5)))

    @property
    def beyond_noise(self) -> bool:
        return self.p < SIGNIFICANCE
