"""The folders that a list of photos lies in."""

import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from traitshot.data.names import (
    HELD_OUT,
    is_batch,
    is_generic,
    is_unsorted,
    label_key,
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
    def holds_classes(self) -> bool:
        """Whether a sub-folder's name may be a label, which `images` and a repeat of its own name are not."""
        return any(
            child.holds_classes or not (is_generic(child.name) or child.name == self.name) for child in self.inner
        )

    @cached_property
    def class_names(self) -> set[str]:
        """The names inside that are likely to be classes, as `label_key` folds them."""
        names = set()
        for child in self.inner:
            if is_generic(child.name) or split_named(child.name) or (child.name == self.name):
                names |= child.class_names
            elif not is_batch(child.name):
                names.add(label_key(child.name))
        return names

    def with_splits(self, split: str = "") -> Iterator[tuple[str, str]]:
        """Each photo at any depth, with `split` or else that of the first split folder on the way to it."""
        yield from ((photo, split) for photo in self.photos)
        splits = {} if split else splits_among([self.name, *self.children])  # `cat/cat_test` is a split of `cat`
        if not any(splits.get(name) in HELD_OUT for name in self.children):  # `train` is also a vehicle
            splits = {}
        for name, child in self.children.items():
            yield from child.with_splits(split or splits.get(name, ""))


def splits_in_paths(paths: Iterable[str]) -> dict[str, str]:
    """Each photo's split as its folders give it. Folders that all the photos share do not count."""
    top = Folder.of(paths)
    while len(top.children) == 1 and not top.photos:
        (top,) = top.children.values()
    return dict(top.with_splits())
