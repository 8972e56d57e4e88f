"""A small file for each stage's code, and one for each set of files. The stages name them as dependencies."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

import yaml

from stages.watching.code import code_of
from stages.watching.files import Watched, content_digest
from traitshot.config.settings import Settings
from traitshot.core.store import key_of
from traitshot.methods.registry import METHODS

STAGE_COMMAND = re.compile(r"-m (?:stages\.|traitshot\.stage )([\w.]+)")
OPEN_TO_OWN_METHODS = [["traits"], ["bct"], ["fusion"]]  # one may build on any of traitshot's


def write_fingerprints(
    pipeline: Path,
    folder: Path,
    settings: Settings,
    files: Mapping[str, Sequence[Watched]],
    methods_of: Callable[[str, Settings], list[str]] = lambda stage, settings: [],
) -> None:
    """Every stage of `pipeline` that depends on `folder/NAME.json`, under its own name, gets that file."""
    prints = {name: {"files": len(own), "content": content_digest(own)} for name, own in files.items()}
    for name, stage in yaml.safe_load(pipeline.read_bytes())["stages"].items():
        if (folder / f"{name}.json").as_posix() in stage.get("deps", []):
            prints[name] = _of_stage(stage, settings, methods_of(name, settings))
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in prints.items():
        (folder / f"{name}.json").write_bytes(json.dumps(content, indent=1, sort_keys=True).encode())


def _of_stage(stage: Mapping[str, Any], settings: Settings, methods: list[str]) -> dict[str, Any]:
    """`settings` covers the defaults that `params.yaml` leaves out, which DVC cannot see."""
    module = STAGE_COMMAND.search(str(stage["cmd"]))
    code = code_of(f"stages.{module[1]}" if module else "stages", methods)
    values = settings.model_dump(mode="json")
    keys = [key.split(".") for key in stage.get("params", []) if isinstance(key, str)]
    keys += OPEN_TO_OWN_METHODS if set(methods) - set(METHODS) else []
    return {
        "code": {name: _digest(file) for name, file in code.files.items()},
        "libraries": code.libraries,
        "methods": methods,
        "settings": key_of([reduce(lambda section, name: section.get(name, {}), key, values) for key in keys]),
    }


@cache
def _digest(file: Path) -> str:
    """Whichever line ends git gave it."""
    return hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
