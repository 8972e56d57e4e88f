"""A DVC workspace: the user's settings, prompts and methods, and a pipeline that runs the installed package."""

import io
import json
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from traitshot.config.fields import Section
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.files import write_file
from traitshot.core.manifests import read_manifest
from traitshot.core.resources import PROJECT
from traitshot.core.store import key_of

FORMAT_VERSION = 2
RECORD = "workspace.json"
ECER = "stages/ecer/dvc.yaml"
PIPELINES = {"dvc.yaml": PROJECT / "dvc.yaml", ECER: PROJECT / "stages/ecer/pipeline.yaml"}
PLOTS = ".dvc/plots"
SCAFFOLD = [".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", PLOTS, "artifacts/.gitignore"]
DEMO = "examples"


def create_workspace(folder: Path, data: Path | None, settings: Mapping[str, Any] | None = None) -> None:
    """Write the workspace and its first commit. `data` stays where it is, named by its absolute path."""
    if data and not data.exists():
        raise TraitshotError(f"{data} does not exist. Give the folder or table of your photos as --data.")
    if not shutil.which("git"):
        raise TraitshotError("A workspace needs git, which is not on the PATH. Install it, or use `traitshot fit`.")
    if folder.exists() and any(folder.iterdir()):
        hint = "Use --upgrade to update it" if (folder / "dvc.yaml").exists() else "Choose a new or empty folder"
        raise TraitshotError(f"{folder} is not empty. {hint}.")
    if data and folder.resolve().is_relative_to(data.resolve()):
        raise TraitshotError(f"{folder} is inside the data, where it would pass for a class. Put it elsewhere.")
    given = make_settings({"data": data.resolve(), "shots": "all"} if data else {}, settings or {})
    params = params_with(_with_absolute_paths(given))
    for name in ["prompts", *SCAFFOLD, *([] if data else [DEMO])]:
        copy_missing(name, folder)
    (folder / "methods").mkdir()
    write_file(folder / "dvc.yaml", shipped_pipeline("dvc.yaml"))
    write_record(folder)
    write_file(folder / "params.yaml", yaml_text(params))
    _git(folder, "init")
    _git(folder, "add", ".")
    _commit(folder, "Create a traitshot workspace")


def add_ecer(folder: Path) -> None:
    """DVC's commands fail on a pipeline that has never run, so ECER-FSL's is there only for those who ask."""
    in_checkout = (folder / "stages/ecer/pipeline.yaml").is_file()
    if not in_checkout and not (folder / RECORD).is_file():
        raise TraitshotError(f"{folder} is not a workspace of this release. Create one, or add --upgrade.")
    if not (target := folder / ECER).exists():
        write_file(target, PIPELINES[ECER].read_bytes() if in_checkout else shipped_pipeline(ECER))


def require_upgraded(folder: Path) -> None:
    """The stages of another release would name other inputs and outputs than the installed code reads and writes."""
    if (folder / RECORD).is_file():
        written = read_manifest(folder / RECORD, FORMAT_VERSION)["written"].split()
        if any(mark_of(name, shipped_pipeline(name)) not in written for name in PIPELINES):
            raise TraitshotError("This workspace has another release's stages. Run `traitshot init . --upgrade`.")


def shipped_pipeline(name: str) -> str:
    return as_installed(PIPELINES[name].read_text(encoding="utf-8"))


def as_installed(commands: str) -> str:
    return commands.replace("python -m stages.", "python -m traitshot.stage ")


def write_record(folder: Path) -> None:
    marks = {mark for name in PIPELINES for mark in marks_of(name, shipped_pipeline(name))}
    record = {"format": "traitshot workspace", "format_version": FORMAT_VERSION, "written": " ".join(sorted(marks))}
    write_file(folder / RECORD, json.dumps(record, indent=1) + "\n")


def mark_of(name: str, content: Any) -> str:
    """By these, an upgrade tells what a release wrote in the file `name` from what the user changed."""
    return key_of(name, json.loads(json.dumps(content, default=str)))[:10]


def marks_of(name: str, pipeline: str) -> list[str]:
    """Of a whole `dvc.yaml`, of each stage, and of each item of its other sections, such as the plots."""
    items = [item for section in YAML().load(pipeline).values() for item in items_of(section)]
    return [mark_of(name, content) for content in [pipeline, *items]]


def items_of(section: Any) -> list[Any]:
    return list(section.items() if isinstance(section, Mapping) else section or [])


def _with_absolute_paths(settings: Settings) -> Settings:
    """A path that was typed starts at the working folder, but the stages run in the workspace."""
    paths = {name: path for name, path in settings if name in settings.model_fields_set and isinstance(path, Path)}
    return settings.model_copy(update={name: path.resolve() for name, path in paths.items() if path.exists()})


def params_with(settings: Settings) -> Any:
    """`params.yaml` with its comments, and with these values in place of any that experiments in a checkout left."""

    def fill(own: Any, section: Section) -> Any:
        for key, value in section.model_dump(mode="json").items():
            if isinstance(inner := getattr(section, key), Section):
                fill(own[key], inner)
            elif own[key] != value:
                own[key] = value
        return own

    return fill(YAML().load(PROJECT / "params.yaml"), settings)


def yaml_text(content: Any) -> str:
    """With its comments, and with `null` spelled out."""
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.Representer = 4096, type("Representer", (yaml.Representer,), {})  # leaves other writers alone
    yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(content, text)
    return text.getvalue()


def copy_missing(name: str, folder: Path) -> None:
    """Give the workspace traitshot's file of this name, or those files of such a folder that it lacks."""
    for source in [PROJECT / name, *(PROJECT / name).rglob("*")]:
        if source.is_file() and not (target := folder / source.relative_to(PROJECT)).exists():
            write_file(target, source.read_bytes())


def _commit(folder: Path, message: str) -> None:
    """`dvc exp run` needs a first commit, and commits itself, so git must know an author."""
    for key, fallback in {"user.name": "traitshot", "user.email": "traitshot@localhost"}.items():
        if not _git(folder, "config", "--default", "", key):
            _git(folder, "config", key, fallback)
    _git(folder, "commit", "--message", message)


def _git(folder: Path, *arguments: str) -> str:
    result = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise TraitshotError(f"`git {arguments[0]}` failed in {folder}: {first_line(Exception(result.stderr))}")
    return result.stdout.strip()
