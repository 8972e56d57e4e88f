"""A data path's files, listed once for all the layouts, with a record of what is left out and why."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from pathspec import GitIgnoreSpec

from traitshot.config.data import AUTO, ReadingOptions
from traitshot.core.errors import TraitshotError
from traitshot.data.archives import on_disk
from traitshot.data.images import is_hidden, is_image_name
from traitshot.data.layouts.entry import root_of
from traitshot.data.layouts.masks import find_companions, find_masks
from traitshot.data.names import path_key
from traitshot.data.sheets import OTHER_WORKBOOKS, TEXT_SUFFIXES, WORKBOOKS

MAX_DEPTH = 64
EXCLUDED = "excluded paths"
MASKS = "masks"
COMPANIONS = "depth maps and thumbnails"
BROKEN_LINK = "a broken link"
SIDE_FILES = {*TEXT_SUFFIXES, *WORKBOOKS, *OTHER_WORKBOOKS, ".parquet", ".xml", ".yaml", ".yml", ".ndjson", ".lst"}
SIDE_FILES |= {".mat", ".npy", ".npz", ".pkl", ".db", ".sqlite", ".manifest"}


@dataclass
class Contents:
    """Paths from the root, sorted. `folders` gives the reason why a folder cannot be listed, or ""."""

    images: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    folders: dict[str, str] = field(default_factory=dict)


@dataclass
class Source:
    """One data path, and how it is to be read.

    Without `needs_labels`, only paths and splits matter. Without `opens_photos`, masks are told by name alone.
    `read_apart` has tables that are sources of their own, and so are not part of a folder that holds them.
    `pattern` is the user's, if it fits. The layout records the files and options that it used, what it `ignored`,
    by kind, and `notes` for the user. `masks` has each photo's masks.
    """

    path: Path
    options: ReadingOptions = AUTO
    needs_labels: bool = True
    opens_photos: bool = True
    read_apart: Sequence[Path] = ()
    known_labels: frozenset[str] = frozenset()
    pattern: str = ""
    used: set[str] = field(default_factory=set)
    options_used: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    masks: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    ignored: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    @property
    def layout(self) -> str:
        return self.options.layout

    @cached_property
    def is_folder(self) -> bool:
        return on_disk(self.path).is_dir()

    @cached_property
    def root(self) -> Path:
        return root_of(self.path)

    @property
    def start(self) -> Path:
        """The root as an absolute path that tables can hold, which for a .zip is the archive's own."""
        return (self.path if self.is_folder else self.path.parent).absolute()

    @cached_property
    def contents(self) -> Contents:
        """All that is visible under the root and not excluded. Links are followed, unless they lead back up."""
        contents = Contents()
        self._walk("", [self.root.resolve()], contents)
        if fault := contents.folders.pop(""):
            raise TraitshotError(f"Cannot list {self.root}: {fault}. Check the path and its permissions.")
        return contents

    @cached_property
    def photos(self) -> list[str]:
        """The image files that are not masks, depth maps or thumbnails."""
        masks = find_masks(self.contents.images, self.root if self.opens_photos else None)
        for mask, photo in masks.items():
            self.masks[photo].append(mask)
        others = masks.keys() | find_companions(self.contents.images)
        self.ignore(MASKS, sorted(masks))
        self.ignore(COMPANIONS, sorted(others - masks.keys()))
        return [path for path in self.contents.images if path not in others]

    def files_named(self, pattern: str) -> list[Path]:
        """The data file itself, or the folder's files at any depth, whose lower-case name matches."""
        paths = self.contents.others if self.is_folder else [self.path.name]
        files = (self.root / path for path in paths if fnmatch(posixpath.basename(path).lower(), pattern))
        return [
            file for file in files if not self.read_apart or file == self.path or file.resolve() not in self.read_apart
        ]

    def relative(self, file: Path) -> str:
        return file.relative_to(self.root).as_posix()

    def use(self, file: Path) -> Path:
        self.used.add(self.relative(file))
        return file

    def ignore(self, reason: str, paths: Iterable[str]) -> None:
        if self.is_folder or reason == EXCLUDED:  # what lies beside a table is no part of the data
            for path in paths:
                self.ignored[reason].append(path)

    def excludes(self, path: str) -> bool:
        return bool(self.options.exclude) and self._patterns.match_file(self._from_root(path))

    @cached_property
    def _patterns(self) -> GitIgnoreSpec:
        """A pattern matches at any depth, and may start with the data path, as a shell completes it."""
        patterns = [self._from_root(pattern.replace(os.sep, "/")) for pattern in self.options.exclude]
        typed = [pattern.removeprefix(f"{path_key(self.root.as_posix())}/") for pattern in patterns]
        try:
            return GitIgnoreSpec.from_lines(f"**/{pattern.lstrip('/')}" for pattern in patterns + typed if pattern)
        except ValueError as error:
            raise TraitshotError(f"exclude: {error}. Write a glob such as '*_mask.png'.") from error

    @cached_property
    def _prefix(self) -> str:
        return f"{path_key(self.root.absolute().as_posix())}/"

    def _from_root(self, path: str) -> str:
        return path_key(path).removeprefix(self._prefix).removeprefix("./")

    def _walk(self, folder: str, entered: list[Path], contents: Contents) -> None:
        if len(entered) > MAX_DEPTH:
            raise TraitshotError(f"{self.root} has folders more than {MAX_DEPTH} levels deep. Give one further down.")
        try:
            found = sorted(os.scandir(self.root / folder), key=lambda entry: entry.name)
        except OSError as error:
            contents.folders[folder] = str(error.strerror).lower()
            return
        if folder and any(entry.name == "model.json" for entry in found):
            self.ignore("saved models", [folder])
            return
        contents.folders[folder] = ""
        for entry in (entry for entry in found if not is_hidden(entry.name)):
            path, file = posixpath.join(folder, entry.name), entry.path
            is_link = entry.is_symlink()
            is_broken = is_link and not Path(file).exists()
            is_folder = not is_broken and entry.is_dir()
            if self.excludes(f"{path}/" if is_folder or is_broken else path):
                self.ignore(EXCLUDED, [path])
            elif is_folder:
                real = Path(file).resolve() if is_link else entered[-1] / entry.name
                if not any(above.is_relative_to(real) for above in entered):
                    self._walk(path, [*entered, real], contents)
            elif is_image_name(entry.name):
                contents.images.append(path)
            elif is_broken and not posixpath.splitext(path)[1][1:].isalnum():
                contents.folders[path] = BROKEN_LINK
            else:
                contents.others.append(path)
