"""Label Studio's exports: tasks that nest their answers, and addresses in place of paths."""

import cmath
import math
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from traitshot.data.layouts.entry import SHARES, Box
from traitshot.data.sheets import cell_text

UPLOAD = re.compile(r"(^|/)upload/\d+/")
ADDRESS = re.compile(r"[a-z][a-z0-9]+://|/[^?]*\?\w+=|/data/upload/|upload/\d+/[0-9a-f]{8}-")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
ANSWER_KEY = r"choices|taxonomy|\w*labels"
ANNOTATOR = "annotator"


def flattened(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A record for each annotation of each task. Records that are not tasks stay as they are."""
    return [row for own in records for row in (_annotations(own) if isinstance(own.get("data"), dict) else [own])]


def answers_in(value: Any) -> list[tuple[str, Box | None]]:
    """The labels in a JSON cell, each with its mark. A taxonomy's answer is its last level."""
    if isinstance(value, list):
        return [answer for item in value for answer in answers_in(item)]
    if not isinstance(value, dict):
        return [(cell_text(value), None)]
    named = [own for key, own in value.items() if re.fullmatch(ANSWER_KEY, key)]
    labels = [label for own in named for label in (own if isinstance(own, list) else [own])]
    return [(cell_text(label[-1] if isinstance(label, list) and label else label), _box(value)) for label in labels]


def path_in(cell: str) -> str:
    """The path that an address ends in, such as `/data/local-files/?d=photos/my%20cat.jpg`."""
    if not ADDRESS.match(cell):
        return cell
    asked = re.search(r"[?&](?:d|filepath)=([^&]*)", cell)
    return "/" + unquote(asked[1] if asked else cell.partition("?")[0].rpartition("://")[2]).lstrip("/")


def as_uploaded(name: str) -> str:
    """A file's name as an upload changes it, without the random prefix that it gains."""
    return re.sub(r"[^-\w.]", "", UPLOAD_PREFIX.sub("", name).replace(" ", "_"))


def _box(value: dict[str, Any]) -> Box | None:
    """Regions are in percent. A rectangle turns about its corner, and an ellipse lies around its centre."""
    if "points" in value:
        points = [complex(*point) for point in value["points"]]
    elif "x" in value:
        is_box = "height" in value  # a key point has a width too
        reach = [value["width"] * is_box, value["height"]] if is_box else [value.get(f"radius{a}", 0) for a in "XY"]
        aspect = value.get("original_width", 1) / value.get("original_height", 1)
        turn, steps = cmath.rect(1, math.radians(value.get("rotation", 0))), (0, 1) if is_box else (-1, 1)
        corners = [complex(i * reach[0] * aspect, j * reach[1]) * turn for i in steps for j in steps]
        points = [complex(value["x"] + own.real / aspect, value["y"] + own.imag) for own in corners]
    else:
        return None
    return Box.around([own.real / 100 for own in points], [own.imag / 100 for own in points], SHARES)


def _annotations(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Skipped annotations do not count, and nor do a model's predictions."""
    done = [own for own in _records(task.get("annotations") or task.get("completions")) if not own.get("was_cancelled")]
    for number, annotation in enumerate(done):
        values = [
            value | {key: size for key, size in result.items() if key.startswith("original_")}
            for result in _records(annotation.get("result"))
            for value in _records([result.get("value")])
        ]
        yield task["data"] | {"label": values, ANNOTATOR: number}
    if not done:
        yield task["data"] | {"label": None}


def _records(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
