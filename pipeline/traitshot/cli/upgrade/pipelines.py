"""Replacing a `dvc.yaml`, and carrying over the stages, plots and metrics that the user added."""

import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from traitshot.cli.upgrade.keeping import keep
from traitshot.cli.workspace import ECER, as_installed, items_of, mark_of, shipped_pipeline, yaml_text
from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.files import write_file
from traitshot.core.resources import PROJECT

STAGE_COMMAND = re.compile(r"-m (?:stages\.|traitshot\.stage )([\w.]+)(?![\w.$])")


def load_yaml(file: Path) -> Any:
    yaml = YAML()
    yaml.preserve_quotes = True
    try:
        content = yaml.load(file)
    except YAMLError as error:
        raise TraitshotError(f"{file} is not valid YAML: {first_line(error)}.") from None
    if not isinstance(content, Mapping):
        raise TraitshotError(f"{file} must hold 'name: value' lines.")
    return content


def is_untouched(folder: Path, name: str, written: set[str]) -> bool:
    return mark_of(name, (folder / name).read_text(encoding="utf-8", errors="replace")) in written


def upgrade_pipeline(folder: Path, name: str, written: set[str], leaving: Collection[Path]) -> Iterator[str]:
    """`leaving` are the files that the upgrade is about to take away."""
    file, text = folder / name, shipped_pipeline(name)
    if is_untouched(folder, name, written) or file.read_bytes() == text.encode():
        write_file(file.resolve(), text)
        return
    new, carried, replaced = YAML().load(text), [], []
    for section, content in load_yaml(file).items():
        for item in (item for item in items_of(content) if mark_of(name, item) not in written):
            if isinstance(target := new.setdefault(section, type(content)()), list):
                target += [] if item in target else [item]
            elif item[0] not in target and (section != "stages" or _can_run(item[1], folder, leaving)):
                target[item[0]] = _ported(item, name, folder, leaving) if section == "stages" else item[1]
                carried.append(item[0])
            elif item[1] != target.get(item[0]):
                replaced.append(item[0])
    text = text if new == YAML().load(text) else yaml_text(new)
    if text.encode() != file.read_bytes():
        yield f"Your {name} is kept as {keep(folder, file)}."
        write_file(file.resolve(), text)
    if carried:
        yield f"The new {name} still has your own {some(carried, len(carried))}."
    if replaced:
        yield f"Your changes to the stages {some(replaced, len(replaced))} are only in the kept file."


def _can_run(stage: Any, folder: Path, leaving: Collection[Path]) -> bool:
    """Not if its module goes to `kept/`, or is one that traitshot no longer has."""
    modules = STAGE_COMMAND.findall(str(stage.get("do", stage).get("cmd")))
    files = [f"stages/{module.replace('.', '/')}.py" for module in modules]
    return all(
        folder / file not in leaving and ((folder / file).exists() or (PROJECT / file).exists()) for file in files
    )


def _ported(item: tuple[str, Any], name: str, folder: Path, leaving: Collection[Path]) -> Any:
    """A stage that ran on the copied code runs on the installed one, and depends on a fingerprint of it."""
    stage_name, stage = item
    body = stage.get("do", stage)
    commands = body.get("cmd", "")
    body["cmd"] = as_installed(commands) if isinstance(commands, str) else list(map(as_installed, commands))
    for path in list(body.get("deps", [])):
        if any(file.is_relative_to(folder / path) for file in leaving):
            body["deps"].remove(path)
    if body is stage and body["cmd"] != commands:
        body.setdefault("deps", []).append(f"artifacts/{'ecer/' * (name == ECER)}fingerprints/{stage_name}.json")
    return stage
