"""How often a saved model is right."""

from typing import Any, NamedTuple

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, some
from traitshot.data.splits import is_training
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.comparison import metrics_of
from traitshot.model.model import Model
from traitshot.model.prediction import predict


class Evaluation(NamedTuple):
    """`predictions` has the index's rows that were scored, each with `predicted` and `confidence`."""

    metrics: dict[str, Any]
    predictions: pd.DataFrame


def evaluate_model(model: Model, images: pd.DataFrame, read: Reader, runtime: Runtime) -> Evaluation:
    """Metrics on an index's test split or, without one, on all of it. Photos the model saw are left out."""
    tests = images[images["split"] == "test"] if not is_training(images).all() else images
    known, seen = tests["label"].isin(model.labels), model.has_seen(tests)
    if not known.any():
        raise TraitshotError(
            f"The model knows none of the labels {some(tests['label'].unique())}. It has {some(model.labels)}."
        )
    if not known.all():
        lacking = some(tests.loc[~known, "label"].unique())
        logger.info(f"Left out {(~known).sum()} photos of classes that the model lacks: {lacking}.")
    if seen[known].all():
        raise TraitshotError("The model was fitted on every one of these photos. Evaluate it on others.")
    if seen[known].any():
        logger.info(f"Left out {seen[known].sum()} photos that the model was fitted on.")
    tests = tests[known & ~seen]
    best = predict(model, tests["path"].tolist(), read, runtime, keep=True)
    tests = tests.assign(predicted=pd.Index(model.labels)[best.classes[:, 0]], confidence=best.probabilities[:, 0])
    right = (tests["predicted"] == tests["label"]).groupby(tests["label"])
    metrics = metrics_of(tests["predicted"], tests["label"], tests["confidence"]) | {
        "images": len(tests),
        "left_out": {"seen_in_fitting": int(seen[known].sum()), "unknown_class": int((~known).sum())},
        "classes": {label: {"accuracy": round(100 * float(own.mean()), 2), "images": len(own)} for label, own in right},
    }
    return Evaluation(metrics, tests)
