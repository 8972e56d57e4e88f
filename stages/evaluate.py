"""Judge every method on the query set. No other stage reads the queries' labels."""

import json
from collections.abc import Iterator

import pandas as pd

from stages.stage import ARTIFACTS, head_file, read, run, write, write_plot
from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.core.metrics import calibration_error
from traitshot.encoders.shards import read_shards
from traitshot.evaluation.comparison import bct_ablation, compare, verdicts_of
from traitshot.methods.bct.cache import BCTHead
from traitshot.methods.registry import HEAD_TYPES
from traitshot.model.model import Model


def features() -> Iterator[Features]:
    return read_shards(ARTIFACTS / "query_features")


def evaluate(settings: Settings) -> None:
    model, queries = Model.load(ARTIFACTS / "model"), read("queries")
    method, labels = model.manifest.method, pd.Index(model.labels)
    heads = {name: kind.read(head_file(name)) for name, kind in HEAD_TYPES.items() if head_file(name).exists()}
    verdicts = verdicts_of(heads | {method: model.head}, features(), model.manifest.calibration.factor)
    predictions, confidence = {name: own.classes for name, own in verdicts.items()}, verdicts[method].confidence
    actual = labels.get_indexer(pd.Index(queries["label"]))

    metrics = compare(predictions, actual)
    untrained, trained = (BCTHead.read(head_file(name)) for name in ("bct_untrained", "bct"))
    metrics["bct"] |= bct_ablation(untrained, trained, features(), actual)
    metrics[method]["ece"] = calibration_error(confidence, predictions[method] == actual)
    (ARTIFACTS / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")

    table = queries[["path", "label"]].assign(predicted=labels[predictions[method]], confidence=confidence.round(4))
    write("predictions", table.assign(**{name: labels[chosen] for name, chosen in predictions.items()}))
    write_plot("confusion", table[["label", "predicted"]])


if __name__ == "__main__":
    run(evaluate)
