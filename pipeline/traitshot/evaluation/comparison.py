"""Heads judged on a query set. The pipeline, the benchmark and `evaluate` all get their figures here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import torch

from traitshot.core.features import Features, plain_view
from traitshot.core.metrics import accuracy_metrics, calibration_error
from traitshot.methods.head import Head

REFERENCE = "linear_probe"


def predict_with(heads: Mapping[str, Head], queries: Iterable[Features], labels: Iterable[str]) -> pd.DataFrame:
    """Each head's label for each query, a column per head, in one pass over the features."""
    best, classes = defaultdict(list), pd.Index(list(labels))
    for batch in map(plain_view, queries):
        for name, head in heads.items():
            best[name].append(head.scores(batch).argmax(1))
    return pd.DataFrame({name: classes[torch.cat(parts).numpy()] for name, parts in best.items()})


def metrics_of(predicted: pd.Series, actual: pd.Series, confidence: pd.Series | None = None) -> dict[str, Any]:
    """Accuracy and, given each prediction's confidence, the expected calibration error."""
    metrics = accuracy_metrics(np.asarray(predicted), np.asarray(actual))
    if confidence is not None:
        metrics["ece"] = calibration_error(np.asarray(confidence), np.asarray(predicted) == np.asarray(actual))
    return metrics


def compare(predictions: pd.DataFrame, actual: pd.Series) -> dict[str, dict[str, Any]]:
    """Each column's metrics, with its lead in points over the linear probe if there is one."""
    metrics = {str(name): metrics_of(predicted, actual) for name, predicted in predictions.items()}
    for name in metrics.keys() - {REFERENCE} if REFERENCE in metrics else ():
        metrics[name][f"over_{REFERENCE}"] = round(metrics[name]["accuracy"] - metrics[REFERENCE]["accuracy"], 2)
    return metrics
