"""JSON and YAML from users' files, with limits that keep the code which walks the result safe."""

import json
from collections.abc import Iterable
from typing import Any

import yaml

MAX_DEPTH = 32
MAX_YAML_VALUES = 1_000_000
TOO_DEEP = f"it is nested more than {MAX_DEPTH} levels deep"


def parse_json(text: str | bytes, **options: Any) -> Any:
    """`json.loads`, but deep nesting is a `ValueError` like any other fault."""
    try:
        value = json.loads(text, **options)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    return _within_limits(value, len(text))


def parse_yaml(text: str | bytes) -> Any:
    """`yaml.safe_load`, but deep nesting, and aliases that loop or multiply, are a `ValueError`."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):  # stops early, where loading would first read it all
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise ValueError(TOO_DEEP)
    return _within_limits(yaml.safe_load(text), MAX_YAML_VALUES)


def _within_limits(value: Any, max_values: int) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        max_values -= sum(len(item) for item in level if isinstance(item, dict | list | tuple))
        if max_values < 0:
            raise ValueError(f"it holds more than {MAX_YAML_VALUES:,} values")
        if not (level := [inner for item in level for inner in _inside(item)]):
            return value
    raise ValueError(TOO_DEEP)


def _inside(value: Any) -> Iterable[Any]:
    return value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
