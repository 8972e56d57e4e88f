"""The report: one HTML file that holds its own pictures and opens offline."""

import base64
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from traitshot.config.settings import Settings
from traitshot.data.thumbnails import thumbnails
from traitshot.report import plots, tables

MISTAKES_SHOWN = 24
SUSPECTS_SHOWN = 12
PHOTOS_OF_CLASSES = 1200  # in all, and at most four of each


def report_page(
    read: tables.Read,
    metrics: Mapping[str, Mapping[str, Any]],
    curves: Mapping[str, pd.DataFrame],
    settings: Settings,
    read_image: Callable[[str], bytes],
) -> str:
    def pictured(photos: pd.DataFrame) -> list[dict[Any, Any]]:
        sources = [_data_url("jpeg", picture) for picture in thumbnails(photos, read_image)]
        return photos.assign(source=sources).to_dict("records")

    predictions, support, classes = read("predictions"), read("support"), read("classes")
    errors, suspects = tables.errors(read), read("suspects")
    examples = support.groupby("label").head(min(4, max(1, PHOTOS_OF_CLASSES // len(classes))))
    matrix, in_matrix = plots.confusion_matrix(predictions)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("page.html").render(
        method=settings.method,
        data=settings.data.name,
        metrics=dict(sorted(metrics.items(), key=lambda item: -item[1]["accuracy"])),
        counts={"support": len(support), "queries": len(predictions), "skipped": len(read("skipped"))},
        classes=_class_rows(read, errors, pictured(examples)),
        matrix=_data_url("svg+xml", matrix),
        in_matrix=in_matrix,
        errors=len(errors),
        mistakes=pictured(
            errors.head(MISTAKES_SHOWN).merge(read("queries").drop_duplicates("path")[["path", "picture"]])
        ),
        suspects=pictured(suspects.head(SUSPECTS_SHOWN).merge(support[["path", "picture"]])),
        clusters=tables.clusters(read).to_dict("records"),
        cluster_map=_data_url("svg+xml", plots.cluster_map(read("cluster_map"))),
        curves=_data_url("svg+xml", plots.training_curves(curves)),
        settings=_shareable(settings),
    )


def _class_rows(read: tables.Read, errors: pd.DataFrame, examples: list[dict[Any, Any]]) -> list[dict[Any, Any]]:
    """A row a class, the worst first."""
    predictions, properties, entities = read("predictions"), read("properties"), read("entities")
    right = (predictions["label"] == predictions["predicted"]).groupby(predictions["label"])
    lists = {
        "taken_for": errors.groupby("label")["predicted"].agg(lambda own: list(own.value_counts().index[:2])),
        "properties": properties.groupby(["label", "rank"]).head(2).groupby("label")["text"].unique(),
        "entities": entities[entities["selected"]].groupby("label").head(5).groupby("label")["text"].agg(list),
        "photos": pd.DataFrame(examples).groupby("label")["source"].agg(list),
    }
    table = read("classes").set_index("label").assign(accuracy=100 * right.mean(), queries=right.size())
    for name, column in lists.items():
        table[name] = [[item for item in column.get(label, []) if item] for label in table.index]
    table = table.fillna({"queries": 0}).sort_values("accuracy", kind="stable")
    return table.reset_index().to_dict("records")


def _shareable(settings: Settings) -> str:
    """Reports get passed around, so the data's folder and the server's address, which may hold a key, stay out."""
    names = {key: value.name for key, value in settings if isinstance(value, Path)}
    values = settings.model_dump(mode="json", exclude={"llm": {"api_base"}, "ecer": True}) | names
    return yaml.safe_dump(values, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
