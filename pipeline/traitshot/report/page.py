"""The report on a model: how accurate it is, where it goes wrong, and which traits it uses."""

import io
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from traitshot.config.settings import Settings
from traitshot.data.thumbnails import stored_thumbnail, thumbnails
from traitshot.evaluation.comparison import PairedTest, compare
from traitshot.evaluation.mistakes import confused_pairs, confusion_matrix, mistakes
from traitshot.evaluation.saved_model import Evaluation
from traitshot.model.model import Model
from traitshot.model.prediction import names_of
from traitshot.report import plots, tables
from traitshot.report.finds import with_finds
from traitshot.report.html import data_url, readable_names, render

CLASSES_IN_MATRIX = 24
CLASSES_IN_HEAT_MAP = 20
PAIRS_SHOWN = 5
PHOTOS_OF_A_PAIR = 48
PHOTOS_OF_A_LIST = 200
SIDE_WITH_FINDS = 400
PHOTOS_OF_CLASSES = 1200  # in all, and at most four of each
LOCATIONS = ("data", "class_names", "descriptions", "unlabelled")

Records = list[dict[Any, Any]]


@dataclass(frozen=True)
class Extras:
    """What a pipeline run adds to the report. Any part may be missing. The tables are the artifacts of those names.

    `answers` has a column of labels for each method, in the rows of the evaluation's predictions.
    """

    answers: pd.DataFrame | None = None
    unlabelled: pd.DataFrame | None = None
    support: pd.DataFrame | None = None
    suspects: pd.DataFrame | None = None
    skipped: pd.DataFrame | None = None
    descriptions: pd.DataFrame | None = None
    entities: pd.DataFrame | None = None
    clusters: pd.DataFrame | None = None
    properties: pd.DataFrame | None = None
    cluster_scores: pd.DataFrame | None = None
    cluster_map: pd.DataFrame | None = None
    finds: pd.DataFrame | None = None
    curves: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    settings: Settings | None = None


def report_page(
    model: Model, evaluation: Evaluation, read_image: Callable[[str], bytes], title: str, extras: Extras | None = None
) -> str:
    def pictured(photos: pd.DataFrame) -> Records:
        jpegs = zip(photos["path"], thumbnails(photos, read_image), strict=True)
        sources = [data_url("jpeg", drawn(path) if path in finds else jpeg) for path, jpeg in jpegs]
        return photos.assign(source=sources).to_dict("records")

    @cache
    def drawn(path: str) -> bytes:
        image, file = model.preprocessing.load(read_image(path), SIDE_WITH_FINDS), io.BytesIO()
        image.thumbnail((SIDE_WITH_FINDS, SIDE_WITH_FINDS))
        with_finds(model, image, finds[path], unit=2).save(file, "JPEG", quality=80)
        return file.getvalue()

    extras, predictions = extras or Extras(), evaluation.predictions
    finds = {} if extras.finds is None else dict(list(extras.finds.groupby("path")))
    with_boxes = predictions[predictions["path"].isin(finds)]
    with_boxes = with_boxes.iloc[with_boxes.groupby("label").cumcount().argsort(kind="stable")]  # the classes in turn
    suspects = None
    if extras.support is not None:
        thumbnails(extras.support.groupby("label").head(4), read_image)  # the store may have lost them
        if extras.suspects is not None:
            suspects = pictured(extras.suspects.head(PHOTOS_OF_A_LIST).merge(extras.support[["path", "picture"]]))
    names = readable_names(model.labels, [entry.name for entry in model.manifest.classes])
    if model.multi_label:
        answers = list({*predictions["label"], *predictions["predicted"]})
        names = dict(zip(answers, names_of(model, answers), strict=True)) | names
    confused = [] if model.multi_label else confused_pairs(predictions)
    pairs = [
        {
            "directions": rows.groupby(["label", "predicted"]).size().sort_values(ascending=False, kind="stable"),
            "photos": pictured(rows.head(PHOTOS_OF_A_PAIR)),
        }
        for rows in confused[:PAIRS_SHOWN]
    ]
    return render(
        "report",
        title=title,
        manifest=model.manifest,
        names=names,
        metrics=evaluation.metrics,
        scored=any(trait.score is not None for entry in model.manifest.classes for trait in entry.traits),
        methods=[] if extras.answers is None else _method_rows(extras.answers, predictions["label"]),
        classes=_class_rows(model, evaluation, extras),
        matrix=None if model.multi_label else confusion_matrix(predictions, CLASSES_IN_MATRIX),
        pairs=pairs,
        pairs_in_all=len(confused),
        mistakes=pictured(mistakes(predictions).head(PHOTOS_OF_A_LIST)),
        suspects=suspects,
        found=pictured(with_boxes.head(PHOTOS_OF_A_PAIR)),
        found_in_all=len(with_boxes),
        extras=extras,
        clusters=[] if extras.clusters is None else tables.cluster_rows(extras.clusters, extras.properties),
        heat_map=_heat_map(extras),
        cluster_maps=[] if extras.cluster_map is None else _cluster_maps(extras.cluster_map),
        curves=[data_url("svg+xml", plots.training_curve(*curve)) for curve in extras.curves.items()],
        settings=_shareable(model, extras.settings),
    )


def _heat_map(extras: Extras) -> tables.ClusterMatrix | None:
    if extras.cluster_scores is None or extras.clusters is None or extras.properties is None:
        return None
    matrix = tables.ClusterMatrix.of(extras.cluster_scores, extras.clusters, extras.properties)
    return matrix.only(matrix.values.index[:CLASSES_IN_HEAT_MAP], chosen=True)


def _cluster_maps(points: pd.DataFrame) -> list[str]:
    """One for a wide screen and one for a phone, because shrinking the first would make its text unreadable."""
    return [data_url("svg+xml", plots.cluster_map(points, inches)) for inches in ((8, 5), (3.8, 6))]


def _method_rows(answers: pd.DataFrame, actual: pd.Series) -> Records:
    """Each method's metrics and its paired `test` against the most accurate, which comes first."""
    ranked = sorted(compare(answers, actual).items(), key=lambda item: -item[1]["accuracy"])
    best = answers[ranked[0][0]]
    return [own | {"name": name, "test": PairedTest.of(best, answers[name], actual)} for name, own in ranked]


def _class_rows(model: Model, evaluation: Evaluation, extras: Extras) -> Records:
    """A row for each class, the worst first. `others` are the phrases for it that the model does not show."""
    phrases = [table[["label", "text"]] for table in (extras.descriptions, extras.entities) if table is not None]
    written = pd.concat(phrases).groupby("label")["text"].unique().to_dict() if phrases else {}
    photos = min(4, max(1, PHOTOS_OF_CLASSES // len(model.labels)))
    confusion = evaluation.metrics.get("confusion", {})
    rows: Records = []
    for label, entry in zip(model.labels, model.manifest.classes, strict=True):
        jpegs = filter(None, (stored_thumbnail(pixel_hash) for pixel_hash, _ in entry.photos[:photos]))
        shown = {trait.text for trait in entry.traits}
        rows.append(
            {
                "label": label,
                "entry": entry,
                "tested": evaluation.metrics["classes"].get(label),
                "taken_for": [other for other in confusion.get(label, {}) if other != label],
                "photos": [data_url("jpeg", jpeg) for jpeg in jpegs],
                "others": [text for text in written.get(label, []) if text not in shown],
            }
        )
    return sorted(rows, key=lambda row: (not row["tested"], row["tested"] and row["tested"]["recall"]))


def _shareable(model: Model, settings: Settings | None) -> str:
    """Reports get passed around, so the folders of files and the server's address, which may hold a key, stay out."""
    values = {
        "encoders": [encoder.name for encoder in model.manifest.encoders if encoder.name]
    } | model.manifest.settings
    if settings is not None:
        values = settings.model_dump(mode="json", exclude={"llm": {"api_base"}, "ecer": True})
    names = {key: Path(str(values[key])).name for key in LOCATIONS if values.get(key)}
    return yaml.safe_dump(values | names, sort_keys=False, allow_unicode=True)
