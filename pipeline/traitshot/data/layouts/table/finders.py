"""The two ways to find a row's photo: by its path from a folder, or by its name anywhere in the data."""

import os
import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from traitshot.data.archives import on_disk
from traitshot.data.images import is_image_name
from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.label_studio import UPLOAD, as_uploaded
from traitshot.data.layouts.tree import splits_in_paths, stem_of
from traitshot.data.names import label_key, path_key
from traitshot.data.parquet import file_of

ABSOLUTE = re.compile("/|[a-zA-Z]:/")
MAX_RESPELLED = 512  # characters


class FromFolder:
    """The path as it is written, or else in any case and Unicode form, as Windows and macOS would find it."""

    def __init__(self, start: str, root: Path) -> None:
        self._start, self._root = start, root
        self._listings: dict[str, dict[str, list[str]]] = {}

    def __call__(self, row: Entry) -> list[str]:
        path = row.path if ABSOLUTE.match(row.path) else posixpath.normpath(posixpath.join(self._start, row.path))
        if os.path.isfile(os.path.join(self._root, file_of(path))):  # noqa: PTH113, PTH118 (Path is 5 times slower)
            return [path]
        if ".zip/" in path.lower() and on_disk(self._root / file_of(path)).is_file():
            return [path]
        return self._respelled(path) if is_image_name(path) and len(path) < MAX_RESPELLED else []

    def _respelled(self, path: str) -> list[str]:
        folder, name = posixpath.split(path)
        if not name or name == "..":
            return [path]
        if folder not in self._listings:
            listing = self._listings[folder] = defaultdict(list)
            for found in self._respelled(folder) or [folder]:
                with suppress(OSError, ValueError):
                    for file in sorted((self._root / found).iterdir()):
                        listing[path_key(file.name)].append(posixpath.join(found, file.name))
        return self._listings[folder].get(path_key(name), [])


class ByName:
    """An id without its extension, a bare name, or a path from another machine. `probes` are some of the rows."""

    def __init__(self, probes: list[Entry], table: Path, source: Source) -> None:
        self._near = posixpath.join(posixpath.dirname(source.relative(table)), "")
        self._split_of = splits_in_paths(source.photos)
        self._is_upload = any(UPLOAD.search(row.path) for row in probes)
        self._photos_called = defaultdict(list)
        for photo in source.photos:
            name, stem = posixpath.basename(photo), stem_of(photo)
            number = str(int(stem)) if stem.isdecimal() else stem  # spreadsheets drop an id's first zeros
            for spelling in {name, stem, number, as_uploaded(name) if self._is_upload else name}:
                self._photos_called[path_key(spelling)].append(photo)
        # Where most paths from another machine end in a folder that is here too, all must.
        self._least_shared = 0
        folders = [_shared(row.path, photo) for row in probes for photo in self._namesakes(row.path)]
        self._least_shared = int(2 * sum(map(bool, folders)) > len(folders))
        # If there is both a `train/1.jpg` and a `test/1.jpg`, a missing one must not be taken for the other.
        self._is_numbered_twice = any(len(set(map(self._is_test, self._namesakes(row.path)))) > 1 for row in probes)

    def __call__(self, row: Entry) -> list[str]:
        photos = self._namesakes(row.path)
        near = [photo for photo in photos if photo.startswith(self._near)]
        if self._near and near:
            photos = near
        elif self._is_numbered_twice or (row.split == "test" and not row.label):
            photos = [p for p in photos if not self._split_of[p] or self._is_test(p) == (row.split == "test")]
        if len(photos) > 1:
            photos = [photo for photo in photos if self._split_of[photo] == (row.split or "train")] or photos
            photos = [photo for photo in photos if label_key(row.label) in _folders_upwards(photo)] or photos
            photos = [photo for photo in photos if stem_of(photo) == posixpath.basename(row.path)] or photos
        return photos

    def _is_test(self, photo: str) -> bool:
        return self._split_of[photo] == "test"

    def _namesakes(self, path: str) -> list[str]:
        """The photos of that name whose folders end as the path's do. Another machine's need only come closest."""
        name = posixpath.basename(path)
        spellings = (name, as_uploaded(name)) if self._is_upload else (name,)
        photos = next(filter(None, (self._photos_called.get(path_key(spelling)) for spelling in spellings)), [])
        if not photos or name == path:
            return photos
        shared = {photo: _shared(path, photo) for photo in photos}
        if ABSOLUTE.match(path) or UPLOAD.search(path):
            return [photo for photo in photos if shared[photo] == max(self._least_shared, *shared.values())]
        return [photo for photo in photos if shared[photo] == min(path.count("/"), photo.count("/"))]


def _shared(path: str, other: str) -> int:
    """How many of the last folders of two paths are the same."""
    return len(posixpath.commonprefix([_folders_upwards(path), _folders_upwards(other)]))


def _folders_upwards(path: str) -> list[str]:
    return [label_key(name) for name in reversed(path.split("/")[:-1])]
