"""The order of an upgrade, and what it does to the settings, the prompts and the configuration.

An upgrade that is killed at any point ends the same when it is run again. Each file is replaced in one step, each step
can be repeated, and what marks the workspace as an old one, which is its copy of the library and its record, goes last.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from traitshot.cli.upgrade.code import remove_code, superseded_code, tidy_copied_code
from traitshot.cli.upgrade.pipelines import is_untouched, load_yaml, upgrade_pipeline
from traitshot.cli.workspace import (
    ECER,
    FORMAT_VERSION,
    PLOTS,
    RECORD,
    copy_missing,
    params_with,
    write_record,
    yaml_text,
)
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.core.files import write_file
from traitshot.core.manifests import read_manifest
from traitshot.core.resources import PACKAGE
from traitshot.methods.registry import METHODS

FIRST_RECORD = Path(__file__).with_name("format_1.json")
"""Workspaces of format 1 have no record, so this holds the marks of everything that 0.1.0 wrote."""

AS_IN_FORMAT_1 = {
    "crop": "centre",
    "traits.selection": "paper",
    "traits.extra_classes": False,
    "fusion.cascade": False,
    "bct.mpg.focus": 0,
}


def upgrade_workspace(folder: Path) -> list[str]:
    """Returns a sentence for each thing that the user should know. Nothing is committed."""
    if not all((folder / name).exists() for name in ("dvc.yaml", "params.yaml", "prompts", ".dvc")):
        raise TraitshotError(f"{folder} is not a traitshot workspace. Create one without --upgrade.")
    if PACKAGE.resolve().is_relative_to((folder / "pipeline").resolve()) or (folder / "stages/watch.py").exists():
        raise TraitshotError(f"{folder} holds traitshot's own source. Update it with git, or name a workspace.")
    is_first = not (folder / RECORD).exists() or (folder / "pipeline/traitshot").is_dir()  # an old experiment has it
    if is_first and not re.search(rb"-m (stages\.|traitshot\.stage )index\b", (folder / "dvc.yaml").read_bytes()):
        raise TraitshotError(f"{folder} is not a traitshot workspace: its dvc.yaml has none of traitshot's stages.")
    record = read_manifest(FIRST_RECORD if is_first else folder / RECORD, FORMAT_VERSION)
    written, leaving = set(record["written"].split()), superseded_code(folder, record.get("stages", "").split())
    for pipeline in (folder / name for name in ("dvc.yaml", ECER) if (folder / name).exists()):
        load_yaml(pipeline)  # any fault must show before the first change

    notes = list(_upgrade_params(folder, AS_IN_FORMAT_1 if is_first else {}, leaving))
    for name in ("prompts", PLOTS):
        copy_missing(name, folder)
    _stage_the_lock(folder / ".dvc/config")
    if is_first:
        notes += [*_reconfigure(folder), *_remove_unused_ecer(folder, written)]
    notes += upgrade_pipeline(folder, "dvc.yaml", written, leaving)
    if (folder / ECER).exists():
        notes += upgrade_pipeline(folder, ECER, written, leaving)
        notes.append(
            f"ECER-FSL's pipeline stays, and so does any model in artifacts/ecer. Run `dvc repro {ECER}:watch` once. "
            "A whole run will train again, so copy a model that you want to keep."
        )
    notes += remove_code(folder, leaving, written)
    if is_first:
        notes += tidy_copied_code(folder)
    write_record(folder)
    return [*notes, f"Upgraded {folder.resolve()}. Read `git status` there, run `dvc repro`, and commit."]


def _upgrade_params(folder: Path, as_before: Mapping[str, Any], leaving: list[Path]) -> Iterator[str]:
    params = load_yaml(file := folder / "params.yaml")
    added = list(_add_missing(params, params_with(Settings()), as_before))
    settings = make_settings(params)
    if added:
        write_file(file.resolve(), yaml_text(params))
        yield f"params.yaml keeps your settings, and gains {some(added, len(added))}."
    if former := [f"{key}={str(value).lower()}" for key, value in as_before.items() if key in added]:
        yield f"To stay close to your earlier results, it has {', '.join(former)}. New workspaces differ there."
    for name in sorted({file.stem for file in leaving}.intersection(settings.all_methods).difference(METHODS)):
        yield f"It lists your method {name!r}. Write that as methods/{name}.py, or take it off the list."


def _add_missing(own: Any, defaults: Any, instead: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Put each new setting in its usual place, with its comment, and yield its name."""
    for place, (key, default) in enumerate(defaults.items()):
        if key not in own:
            own.insert(min(place, len(own)), key, instead.get(prefix + key, default))
            if key in defaults.ca.items and not own.fa.flow_style():
                own.ca.items[key] = defaults.ca.items[key]
            yield prefix + key
        elif isinstance(own[key], Mapping) and isinstance(default, Mapping):
            yield from _add_missing(own[key], default, instead, f"{prefix}{key}.")


def _stage_the_lock(config: Path) -> None:
    """A queued experiment gets only what git tracks, and without `dvc.lock` it warns of every output."""
    if config.is_file() and b"autostage" not in (text := config.read_bytes()):
        write_file(config.resolve(), re.sub(rb"(?m)^\[core\](\r?\n)", rb"\g<0>    autostage = true\1", text))


def _reconfigure(folder: Path) -> Iterator[str]:
    ignored = file.read_bytes() if (file := folder / ".gitignore").exists() else b""
    if missing := [line for line in (b"!/kept/", b"!/methods/") if line not in ignored.splitlines()]:
        write_file(file.resolve(), b"\n".join([ignored, *missing, b""]))
    (folder / "methods").mkdir(exist_ok=True)
    _without_line(folder / ".dvc/config", 'type = "?hardlink,reflink,copy"?')
    if any(file.is_file() for file in folder.glob("*.dvc")):
        yield "DVC's cache no longer uses hard links. `dvc checkout --relink` makes added photos writable again."


def _remove_unused_ecer(folder: Path, written: set[str]) -> Iterator[str]:
    """0.1.0 gave every workspace this pipeline, and DVC's commands fail on one that has never run."""
    file = folder / ECER
    if file.exists() and is_untouched(folder, ECER, written) and not file.with_suffix(".lock").exists():
        _without_line(folder / ".dvcignore", re.escape(ECER))
        file.unlink()
        yield "ECER-FSL's pipeline had never run, and is removed. `traitshot init . --ecer` adds it again."


def _without_line(file: Path, pattern: str) -> None:
    if file.is_file():
        lines = file.read_bytes().splitlines(keepends=True)
        write_file(file.resolve(), b"".join(line for line in lines if not re.fullmatch(pattern.encode(), line.strip())))
