"""Judge every method on the query set. No stage before this one reads the queries' labels."""

from collections.abc import Container, Iterator
from typing import Any

import pandas as pd
import safetensors.torch
import torch
from torch import Tensor

from stages.lineup import head_file
from stages.stage import ARTIFACTS, read, run, write, write_json, write_plot
from traitshot.config.settings import Settings
from traitshot.core.features import Features
from traitshot.encoders.shards import read_shards, rebatched
from traitshot.evaluation.comparison import compare, metrics_of, predict_with
from traitshot.evaluation.saved_model import Evaluation, with_known_labels
from traitshot.methods.bct.ablation import bct_ablation
from traitshot.methods.bct.head import BCTHead
from traitshot.methods.head_files import read_head
from traitshot.methods.needs import needed_by
from traitshot.model.locating import joined_with
from traitshot.model.model import UNUSUAL, Model
from traitshot.model.prediction import probability_columns

COLUMNS = ["path", "label", "predicted", "confidence"]
BATCH_BYTES = 2**24  # larger batches are no faster, and their scores against a large support set take gigabytes


def evaluate(settings: Settings) -> None:
    model = Model.load(ARTIFACTS / "model")
    details = safetensors.torch.load_file(ARTIFACTS / "query_patches.safetensors") if model.locates else {}
    if model.knows_only_good:
        return evaluate_alone(model, model.manifest.calibration.probabilities(model.head.scores(details)))
    batches = joined_with(features(needed_by(settings, settings.method).features), details)
    probabilities = torch.cat([model.predict_proba(batch)[0] for batch in batches])
    if model.multi_label:
        return evaluate_alone(model, probabilities)
    table = answered(model, read("queries"), probabilities)[COLUMNS]
    labels, actual = pd.Index(model.labels), table["label"]
    scored = {} if settings.unlabelled else {settings.method: table["predicted"]}
    if "bct" in settings.all_methods:
        parts, scored["bct"] = ablation(labels, actual)
    heads = {name: read_head(head_file(name), name) for name in settings.all_methods if name not in scored}
    queries = features(needed_by(settings, *heads).features)
    answers = predict_with(heads, queries, labels, settings).assign(**scored)[list(settings.all_methods)]

    groups = read("queries").get("group")
    metrics, saved = (
        compare(answers, actual, groups),
        metrics_of(table["predicted"], actual, table["confidence"], groups),
    )
    summary = {name: {"accuracy": metrics[name]["accuracy"]} for name in (settings.method, *settings.methods)}
    if "bct" in metrics:
        metrics["bct"] |= parts
    if settings.unlabelled:
        row = {"method": settings.method, "pool": model.manifest.unlabelled, **saved}
        write("unlabelled", pd.DataFrame([row | {"without_pool": metrics[settings.method]["accuracy"]}]))
        summary["pool"] = {"accuracy": saved["accuracy"], "size": model.manifest.unlabelled}
    else:
        write("unlabelled", pd.DataFrame())
        metrics[settings.method] |= saved | ({"marks": note} if (note := model.manifest.patches_note) else {})
    write_json("metrics", metrics)
    write_json("summary", summary)
    write("predictions", pd.concat([table, answers], axis=1))
    return write_plot("confusion", table[["label", "predicted"]])


def evaluate_alone(model: Model, probabilities: Tensor) -> None:
    """Where photos have several labels, or the model knows only good ones. No other method runs."""
    queries, method, chances = read("queries"), model.manifest.method, probabilities.double().numpy()
    if model.multi_label:
        queries = with_known_labels(model, queries)
    else:
        queries = queries.assign(label=queries["label"].where(queries["label"].isin(model.labels), UNUSUAL))
    table = answered(model, queries, probabilities)
    metrics = (
        Evaluation.of(table, probabilities=pd.DataFrame(chances, columns=model.labels)).noting_marks(model).metrics
    )
    headline = ("mean_average_precision", "mean_auroc", "accuracy")
    summary: dict[str, float] = {name: metrics[name] for name in headline if name in metrics}
    if unusual := model.knows_only_good and metrics["classes"].get(UNUSUAL):
        summary["auroc"] = unusual["auroc"]
    write_json("metrics", {method: {name: own for name, own in metrics.items() if name not in ("wrong", "left_out")}})
    write_json("summary", {method: summary})
    write("predictions", table[COLUMNS].assign(**probability_columns(model, chances), **{method: table["predicted"]}))
    write("unlabelled", pd.DataFrame())
    write_plot("confusion", pd.DataFrame() if model.multi_label else table[["label", "predicted"]])


def answered(model: Model, queries: pd.DataFrame, probabilities: Tensor) -> pd.DataFrame:
    predicted, confidence = model.answers(probabilities.double())
    return queries.assign(predicted=predicted, confidence=confidence.round(4))


def features(names: Container[str]) -> Iterator[Features]:
    """Without their patches, many more photos fit in a batch, and a head goes through its weights less often."""
    return rebatched(read_shards(ARTIFACTS / "query_features", names), BATCH_BYTES)


def ablation(labels: pd.Index, actual: pd.Series) -> tuple[dict[str, Any], pd.Series]:
    heads = (read_head(ARTIFACTS / f"{name}.safetensors", "bct") for name in ("bct_untrained", "bct"))
    untrained, trained = (BCTHead(head.state) for head in heads)
    queries = features(["embedding", "patches"])
    metrics, answers = bct_ablation(untrained, trained, queries, labels.get_indexer(pd.Index(actual)))
    return metrics, pd.Series(labels[answers])


if __name__ == "__main__":
    run(evaluate)
