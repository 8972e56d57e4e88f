"""A DVC workspace of the checkout's shape, with its own copy of the code."""

import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.resources import BUNDLED, PACKAGE, PROJECT

# An upgrade replaces the code. The prompts and the settings are the user's, and only gain what is new.
CODE = {"pipeline/traitshot": PACKAGE, "stages": PROJECT / "stages", "dvc.yaml": PROJECT / "dvc.yaml"}
SCAFFOLD = [".gitignore", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "artifacts/.gitignore"]
DEMO = "examples"


def create_workspace(folder: Path, data: Path | None) -> None:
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
    copies = {name: PROJECT / name for name in ["prompts", *SCAFFOLD, *([] if data else [DEMO])]}
    for name, source in (CODE | copies).items():
        _copy(source, folder / name)
    params = _default_params()
    params.update({"data": str(data.resolve()), "shots": "all"} if data else {})
    _write_params(params, folder)
    _git(folder, "init")
    _git(folder, "add", ".")
    _commit(folder, "Create a traitshot workspace")


def upgrade_workspace(folder: Path) -> None:
    """Put in the installed release's code, left uncommitted so that `git diff` shows what changed."""
    if not all((folder / name).exists() for name in [*CODE, "params.yaml", ".git"]):
        raise TraitshotError(f"{folder} is not a traitshot workspace. Create one without --upgrade.")
    if PACKAGE.resolve().is_relative_to((folder / "pipeline").resolve()):
        raise TraitshotError(f"This traitshot runs from {folder} itself. Install the newer release first.")
    if _git(folder, "status", "--porcelain", "--", *CODE):
        raise TraitshotError(f"{folder} has uncommitted changes to its code, which would be lost. Commit them.")
    try:
        params = _with_missing(YAML().load(folder / "params.yaml") or {}, _default_params())
    except YAMLError as error:
        raise TraitshotError(f"{folder / 'params.yaml'} is not valid YAML: {first_line(error)}.") from None
    for name, source in CODE.items():
        if source.is_dir():
            shutil.rmtree(folder / name)
        _copy(source, folder / name)
    for prompt in (PROJECT / "prompts").rglob("*"):
        if prompt.is_file() and not (target := folder / prompt.relative_to(PROJECT)).exists():
            _copy(prompt, target)
    _write_params(params, folder)


def _default_params() -> Any:
    """`params.yaml` with its comments, but without the values that experiments in a checkout left there."""

    def reset(own: Any, defaults: Mapping[str, Any]) -> Any:
        for key, default in defaults.items():
            if isinstance(default, Mapping):
                reset(own[key], default)
            elif own[key] != default:
                own[key] = default
        return own

    return reset(YAML().load(PROJECT / "params.yaml"), Settings().model_dump(mode="json"))


def _write_params(params: Any, folder: Path) -> None:
    """Write the settings with their comments, and with `null` spelled out."""
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.add_representer(type(None), lambda r, _: r.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(params, folder / "params.yaml")


def _with_missing(own: Any, defaults: Mapping[str, Any]) -> Any:
    for key, default in defaults.items():
        if isinstance(own.setdefault(key, default), Mapping) and isinstance(default, Mapping):
            _with_missing(own[key], default)
    return own


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__", BUNDLED.name))
    else:
        shutil.copyfile(source, target)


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
