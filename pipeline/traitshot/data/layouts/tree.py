"""The folders that a list of photos lies in, and which of them are splits."""

import posixpath
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from traitshot.data.names import (
    HELD_OUT,
    is_generic,
    is_unsorted,
    label_key,
    split_mentioned,
    split_named,
    splits_among,
)


@dataclass(eq=False)
class Folder:
    """`photos` lie directly inside. Every folder in `children` has a photo at some depth."""

    path: str
    photos: list[str] = field(default_factory=list)
    children: dict[str, "Folder"] = field(default_factory=dict)

    @classmethod
    def of(cls, photos: Iterable[str]) -> "Folder":
        top, by_folder = cls(""), {}
        for photo in photos:
            if (path := posixpath.dirname(photo)) not in by_folder:
                by_folder[path] = top
                for name in filter(None, path.split("/")):
                    above = by_folder[path]
                    by_folder[path] = above.children.setdefault(name, cls(posixpath.join(above.path, name)))
            by_folder[path].photos.append(photo)
        return top

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @cached_property
    def inner(self) -> list["Folder"]:
        """The sub-folders, but for `unsorted` and its like."""
        return [child for name, child in self.children.items() if not is_unsorted(name)]

    @cached_property
    def names(self) -> set[str]:
        """The sub-folders' names that may be labels. Those inside `images`, or a namesake, stand in its place."""
        passed = [child for child in self.inner if is_generic(child.name) or child.name == self.name]
        return {label_key(f.name) for f in self.inner if f not in passed}.union(*(f.names for f in passed))

    @cached_property
    def splits(self) -> dict[str, str]:
        """The split of each sub-folder that is one. If it holds its neighbour's classes, a mention is enough."""
        named = splits_among(self.children) or splits_among([self.name, *self.children] if self.children else [])
        uses = Counter(name for child in self.inner for name in child.names)
        alike = (child.name for child in self.inner if any(uses[name] > 1 for name in child.names))
        splits = {name: split for name in alike if (split := split_mentioned(name)) in HELD_OUT or named} | named
        return {name: splits[name] for name, f in self.children.items() if splits.get(name) and not f.holds_splits}

    @property
    def holds_splits(self) -> bool:
        return len(set(self.splits.values())) > 1

    @property
    def holds_tests(self) -> bool:
        return any(split in HELD_OUT for split in self.splits.values())

    @cached_property
    def size(self) -> int:
        return len(self.photos) + sum(child.size for child in self.children.values())

    def walk(self) -> Iterator["Folder"]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def with_splits(self, split: str = "") -> Iterator[tuple[str, str]]:
        """Each photo at any depth, with `split` or else that of the first split folder on the way to it."""
        own = [split] * len(self.photos) if split else _splits_in_names(self.photos)
        yield from zip(self.photos, own, strict=True)
        splits = self.splits if self.holds_tests else {}  # `train` is also a vehicle
        for name, child in self.children.items():
            yield from child.with_splits(split or splits.get(name, ""))


def splits_in_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each photo's split as its folders give it. Folders that all the photos share do not count."""
    top = Folder.of(paths)
    while len(top.children) == 1 and not top.photos:
        (top,) = top.children.values()
    return dict(top.with_splits())


def stem_of(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def closest(path: str, namesakes: list[str]) -> str:
    """The photo that a mask or an annotation is of: the one namesake that shares most of its folders, or else ""."""
    folders = set(path.split("/")[:-1])
    misfit = {other: len(folders.symmetric_difference(other.split("/")[:-1])) for other in namesakes}
    best = sorted(namesakes, key=misfit.__getitem__)[:2]
    return best[0] if len({misfit[other] for other in best}) == len(best) > 0 else ""


def _splits_in_names(photos: list[str]) -> list[str]:
    """The splits of photos that are all named like `train_1.jpg` and `test_1.jpg`, or else none."""
    splits = list(takewhile(bool, (split_named(stem_of(photo)) for photo in photos)))
    return splits if len(splits) == len(photos) and {"train"} < set(splits) else [""] * len(photos)
