"""Label Studio's exports: tasks that nest their answers, and addresses in place of paths."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

ADDRESS = re.compile(r"[a-z][a-z0-9]+://|/data/(upload|local-files)/")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


def flattened(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A record for each answer to each task. Records that are not tasks stay as they are."""
    return [row for record in records for row in (_answers(record) if _is_task(record) else [record])]


def path_in(cell: str) -> str:
    """The path that an address ends in, such as `/data/local-files/?d=photos/my%20cat.jpg`."""
    if not ADDRESS.match(cell):
        return cell
    path = cell.partition("?d=")[2] or cell.partition("?")[0]
    return "/" + unquote(path.rpartition("://")[2]).lstrip("/")


def as_uploaded(name: str) -> str:
    """A file's name as an upload changes it, without the random prefix that it gains."""
    return re.sub(r"[^-\w.]", "", UPLOAD_PREFIX.sub("", name).replace(" ", "_"))


def _is_task(record: dict[str, Any]) -> bool:
    return isinstance(record.get("data"), dict)


def _answers(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Skipped annotations do not count, and nor do a model's predictions."""
    answers = []
    for annotation in _records(task.get("annotations") or task.get("completions")):
        values = (value for result in _records(annotation.get("result")) for value in _records([result.get("value")]))
        choices = [choice for value in values if isinstance(value.get("choices"), list) for choice in value["choices"]]
        if choices and not annotation.get("was_cancelled") and choices not in answers:
            answers.append(choices)
    for choices in answers or [[]]:
        yield task["data"] | {"label": choices}


def _records(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
