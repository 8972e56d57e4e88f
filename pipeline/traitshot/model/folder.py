"""A model's folder: which files are its own, and how they are replaced without a moment of damage."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

from filelock import FileLock

from traitshot.core.errors import TraitshotError, some
from traitshot.core.files import replacing
from traitshot.core.manifests import damaged, read_manifest
from traitshot.core.outputs import require_writable

FORMAT_VERSION = 4
FORMAT = {"format": "traitshot", "format_version": FORMAT_VERSION}
OWN_MANIFEST = re.compile(rb'"format":\s*"traitshot"')  # also finds one that was cut short
MANIFEST = "model.json"
SKIPPED = "skipped.csv"
HEAD_FILES = f"head-{'[0-9a-f]' * 16}.safetensors"


def write_folder(folder: Path, manifest: dict[str, Any], tensors: bytes) -> None:
    """Write the tensors under a new name, then swap the manifest, so that a whole model is always there."""
    digest = _digest(tensors)
    head_file = folder / f"head-{digest}.safetensors"
    with _saving_lock():
        require_replaceable(folder)
        with replacing(head_file) as scratch:
            scratch.write_bytes(tensors)
        with replacing(folder / MANIFEST) as scratch:
            content = json.dumps(FORMAT | {"head": digest} | manifest, indent=1, ensure_ascii=False)
            scratch.write_text(content + "\n", encoding="utf-8")
        for former in {*folder.glob(HEAD_FILES), folder / SKIPPED} - {head_file}:
            former.unlink(missing_ok=True)


def read_folder(folder: Path) -> tuple[dict[str, Any], bytes]:
    """The manifest and its tensors. A save may come between reading the two, so a failure is tried again after it."""
    if not (folder / MANIFEST).is_file():
        raise TraitshotError(f"{folder} is not a model: it has no {MANIFEST}. Give a folder that `fit` wrote.")
    try:
        return _read(folder)
    except (TraitshotError, FileNotFoundError):
        with _saving_lock():
            return _read(folder)


def require_classes_kept(folder: Path, labels: Collection[str]) -> None:
    """Refuse to replace a model by one that lacks some of its classes, which usually means a forgotten source."""
    try:
        former = [str(entry["label"]) for entry in read_manifest(folder / MANIFEST, FORMAT_VERSION)["classes"]]
    except (OSError, ValueError, KeyError, TypeError):
        return
    if lost := [label for label in former if label not in labels]:
        raise TraitshotError(
            f"The model in {folder} has the class {some(lost)}, which this data lacks. "
            "Give every source of labels, choose another folder, or use --force."
        )


def require_replaceable(folder: Path) -> None:
    """A model may go into a new or empty folder, or over another model. No other file is ever touched."""
    require_writable(folder if folder.is_dir() else folder.parent)
    if folder.is_dir():
        others = [f for f in folder.iterdir() if not f.name.startswith(".") and not f.match(HEAD_FILES)]
        manifest = folder / MANIFEST
        if not others or (manifest.is_file() and OWN_MANIFEST.search(manifest.read_bytes())):
            return
    if folder.exists():
        raise TraitshotError(f"{folder} exists and is not a traitshot model. Choose a new or empty folder.")


def _read(folder: Path) -> tuple[dict[str, Any], bytes]:
    manifest = read_manifest(folder / MANIFEST, FORMAT_VERSION)
    for head_file in folder.glob(HEAD_FILES):
        if _digest(tensors := head_file.read_bytes()) == manifest.get("head"):
            return manifest, tensors
    raise damaged(folder / f"head-{manifest.get('head')}.safetensors")


def _saving_lock() -> FileLock:
    """Without it, each of two saves would delete the other's tensors.

    A lock's file cannot be removed safely, so a user's models all share one.
    """
    user = os.getuid() if hasattr(os, "getuid") else "user"
    return FileLock(Path(tempfile.gettempdir(), f"traitshot-{user}.lock"))


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
