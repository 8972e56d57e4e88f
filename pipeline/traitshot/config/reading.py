"""From `params.yaml`, `-S` and keyword arguments to checked settings."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import (
    ValidationError,
)

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.parsing import MAX_DEPTH, TOO_DEEP, parse_yaml


def make_settings(*layers: Mapping[str, Any]) -> Settings:
    """Validate settings, given as nested or dotted keys. Later layers win. A fault is a one-line error."""
    nested: dict[str, Any] = {}
    for layer in layers:
        for key, value in dotted(layer):
            *sections, name = key.split(".")
            if len(sections) > MAX_DEPTH:
                raise TraitshotError(f"There is no setting {key[:40]!r}...: {TOO_DEEP}.")
            place = nested
            for section in sections:
                if not isinstance(place.get(section), dict):
                    place[section] = {}
                place = place[section]
            place[name] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        raise TraitshotError(_explain(error)) from None


def read_settings(path: Path) -> Settings:
    values = _parse(path.read_bytes(), str(path))
    if not isinstance(values, dict):
        raise TraitshotError(f"{path} must hold settings as 'name: value' lines.")
    return make_settings(values)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`["bct.mpg.epochs=5"]` as `{"bct.mpg.epochs": 5}`. Values are YAML, as they are for `dvc exp run -S`."""
    values = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise TraitshotError(f"-S {assignment}: write a setting as key=value.")
        values[key.strip()] = _parse(value, f"-S {key}")
    return values


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return parse_yaml(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise TraitshotError(f"{origin} is not valid YAML at line {line}: {error.problem}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise TraitshotError(f"{origin} is not valid YAML: {first_line(error)}.") from None


def dotted(values: Mapping[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _explain(error: ValidationError) -> str:
    known = [key for key, _ in dotted(Settings().model_dump())]
    problems = error.errors()
    where = ".".join(map(str, problems[0]["loc"]))
    if problems[0]["type"] == "extra_forbidden":
        close = get_close_matches(where, known, 1)
        return f"There is no setting {where!r}." + (f" Did you mean {close[0]!r}?" if close else "")
    key = next((key for key in known if f"{where}.".startswith(f"{key}.")), where)
    own = [p["msg"] for p in problems if ".".join(map(str, p["loc"])).startswith(key)]  # one a union member
    wanted = ", or ".join(dict.fromkeys(message.removeprefix("Input should be ") for message in own))
    return f"The setting {key} cannot be {problems[0]['input']!r}. Expected: {wanted}."
