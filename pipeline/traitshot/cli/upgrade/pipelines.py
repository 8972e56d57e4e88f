"""Replacing a `dvc.yaml`, and carrying over the stages, plots and metrics that the user added."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from traitshot.cli.upgrade.keeping import keep
from traitshot.cli.workspace import ECER, as_installed, items_of, mark_of, shipped_pipeline, write_yaml
from traitshot.core.errors import TraitshotError, first_line, some


def load_yaml(file: Path) -> Any:
    try:
        content = YAML().load(file)
    except YAMLError as error:
        raise TraitshotError(f"{file} is not valid YAML: {first_line(error)}.") from None
    if not isinstance(content, Mapping):
        raise TraitshotError(f"{file} must hold 'name: value' lines.")
    return content


def upgrade_pipeline(folder: Path, name: str, written: set[str]) -> Iterator[str]:
    file, text = folder / name, shipped_pipeline(name)
    if _is_untouched(file, name, written):
        file.write_text(text, encoding="utf-8")
        return
    new, carried, replaced = YAML().load(text), [], []
    for section, content in load_yaml(file).items():
        target = new.setdefault(section, type(content)())
        for item in (item for item in items_of(content) if mark_of(name, item) not in written):
            if isinstance(target, list):
                target += [] if item in target else [item]
            elif item[0] not in target:
                target[item[0]] = _ported(item[1], item[0], name, folder) if section == "stages" else item[1]
                carried.append(item[0])
            elif item[1] != target[item[0]]:
                replaced.append(item[0])
    yield f"Your {name} is kept as {keep(folder, file)}."
    write_yaml(new, file)
    if carried:
        yield f"The new {name} still has your own {some(carried, len(carried))}."
    if replaced:
        yield f"Your changes to the stages {some(replaced, len(replaced))} are only in the kept file."


def upgrade_ecer(folder: Path, written: set[str]) -> Iterator[str]:
    if not (file := folder / ECER).exists():
        return
    has_run = file.with_suffix(".lock").exists()
    if has_run or not _is_untouched(file, ECER, written):
        yield from upgrade_pipeline(folder, ECER, written)
        yield (
            f"ECER-FSL's pipeline stays, and so does any model in artifacts/ecer. Run `dvc repro {ECER}:watch` once. "
            "A whole run will train again, so copy a model that you want to keep."
        )
        return
    file.unlink()
    for parent in file.parents[:2]:
        if not any(parent.iterdir()):
            parent.rmdir()
    if (ignored := folder / ".dvcignore").is_file():
        lines = ignored.read_bytes().splitlines(keepends=True)
        ignored.write_bytes(b"".join(line for line in lines if line.strip() != ECER.encode()))
    yield "ECER-FSL's pipeline had never run, and is removed. `traitshot init . --ecer` adds it again."


def _is_untouched(file: Path, name: str, written: set[str]) -> bool:
    text = file.read_text(encoding="utf-8", errors="replace")
    return text == shipped_pipeline(name) or mark_of(name, text) in written


def _ported(stage: Any, stage_name: str, name: str, folder: Path) -> Any:
    """A stage that ran on the copied code runs on the installed one, and depends on a fingerprint of it."""
    body = stage.get("do", stage)
    commands = body.get("cmd", "")
    body["cmd"] = as_installed(commands) if isinstance(commands, str) else list(map(as_installed, commands))
    gone = [
        path
        for path in body.get("deps", [])
        if path.startswith(("pipeline/traitshot", "stages/")) and "${" not in path and not (folder / path).exists()
    ]
    for path in gone:
        body["deps"].remove(path)
    if body is stage and body["cmd"] != commands:
        body.setdefault("deps", []).append(f"artifacts/{'ecer/' * (name == ECER)}fingerprints/{stage_name}.json")
    return stage
