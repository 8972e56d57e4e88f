"""Copying photos into a folder for each class. Nothing that exists is moved, changed or replaced."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path

import pandas as pd

from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError
from traitshot.core.files import replacing
from traitshot.core.outputs import require_writable
from traitshot.data.images import digest_of, walk_images
from traitshot.data.names import is_unsorted, label_key, may_be_a_class, split_named
from traitshot.labelling.paths import absolute
from traitshot.model.model import BETWEEN_LABELS

UNSORTED = "unsorted"
"""The folder for "none of these". `fit` takes its photos as unlabelled."""

# What some system forbids or hides in a folder's name, and the device names of Windows.
UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f-\x9f]|^[. ]|[. ]$')
DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
LONGEST_NAME, LONGEST_FILE_NAME = 200, 255  # in bytes


def require_destination(folder: Path, inputs: Iterable[Path]) -> None:
    require_writable(folder)
    if any(folder.resolve() == path.resolve() for path in inputs):
        raise TraitshotError(f"Cannot sort {folder} into itself, because the originals stay. Choose another folder.")


def without_copies(photos: Sequence[str], folder: Path, inputs: Iterable[Path]) -> list[str]:
    """Where the destination lies inside a folder that is searched, an earlier run's copies are not new photos."""
    folder = folder.resolve()
    if not any(folder.is_relative_to(path.resolve()) for path in inputs):
        return list(photos)
    return [photo for photo in photos if not absolute(photo).is_relative_to(folder)]


def sort_photos(photos: Sequence[str], table: pd.DataFrame, labels: Sequence[str], folder: Path) -> None:
    """Copy each photo into the sub-folder of each of its labels. `table` is `predict`'s, with a row for each.

    A photo that already has a copy in any sub-folder is left out, so a rerun undoes no correction by hand.
    """
    names, rows = folder_names(labels), zip(photos, table["label"], table["error"], strict=True)
    texts = {absolute(path): "" if pd.isna(label) else str(label) for path, label, error in rows if not error}
    answers = {photo: [text] if text in names else text.split(BETWEEN_LABELS) for photo, text in texts.items()}
    earlier = _files_by_digest(folder, set(answers))
    copied = elsewhere = 0
    for photo, own in answers.items():
        homes = [folder.resolve() / names.get(label, UNSORTED) for label in own]
        copies = earlier.get(digest_of(photo.read_bytes()), []) if earlier else []
        if copies or photo.parent in homes:
            elsewhere += bool(copies) and not any(file.is_relative_to(home) for file in copies for home in homes)
            continue
        for home in homes:
            free = (home / name for name in _numbered(photo.stem.lstrip("."), photo.suffix))
            with replacing(next(file for file in free if not os.path.lexists(file)), in_bulk=True) as scratch:
                shutil.copy2(photo, scratch)
        copied += 1
    logger.info(f"Copied {copied} photos into {folder}.")
    if kept := len(answers) - copied:
        differing = f", {elsewhere} of them under another class than this model's answer" if elsewhere else ""
        logger.info(f"{kept} were there already{differing}. They stay where they are.")
    for label in sorted({label for own in answers.values() for label in own if label and names[label] != label}):
        logger.info(f"The folder for {label!r} is {names[label]!r}, which is the label that `fit` will read there.")


def folder_names(labels: Iterable[str]) -> dict[str, str]:
    """For each label a name that is safe on every system, and that `fit` reads as a class of its own."""
    safe = {label: _safe(label) for label in labels}
    names, taken = {}, set[str]()
    for label in sorted(safe, key=lambda label: safe[label] != label):  # a label that needs no change keeps its name
        names[label] = next(name for name in _numbered(safe[label]) if label_key(name) not in taken)
        taken.add(label_key(names[label]))
    return names


def _safe(label: str) -> str:
    name = UNSAFE.sub("_", label.encode()[:LONGEST_NAME].decode(errors="ignore")) or "_"
    is_split = split_named(name) and not (split_named(name) == "train" and may_be_a_class(name))
    return f"class {name}" if is_split or is_unsorted(name) or DEVICE.fullmatch(name) else name


def _numbered(stem: str, suffix: str = "") -> Iterator[str]:
    """The stem gives up its last letters where a number would make the name too long."""
    yield stem + suffix
    for number in count(2):
        while len(os.fsencode(name := f"{stem} ({number}){suffix}")) > LONGEST_FILE_NAME:
            stem = stem[:-1]
        yield name


def _files_by_digest(folder: Path, photos: set[Path]) -> dict[str, list[Path]]:
    """The images in `folder` that may be copies of `photos`. Only those of the right size are read."""
    files, sizes = defaultdict(list), {photo.stat().st_size for photo in photos}
    for file in walk_images(folder.resolve()) if folder.is_dir() else ():
        if file not in photos and file.exists() and file.stat().st_size in sizes:
            files[digest_of(file.read_bytes())].append(file)
    return files
