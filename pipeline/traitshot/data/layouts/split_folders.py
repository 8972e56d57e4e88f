"""`train/`, `val/` and `test/`, or some of them, each with a folder a class."""

from pathlib import Path

from traitshot.core.errors import TraitshotError, some
from traitshot.data.images import sub_folders, walk_images
from traitshot.data.layouts.class_folders import classes_under
from traitshot.data.layouts.entry import Entry, split_mentioned, split_named


def entries(data: Path) -> list[Entry] | None:
    if not data.is_dir():
        return None
    folders = _with_images(data)
    if len(folders) == 1 and not split_named(folders[0].name):  # as in ImageNet's `images/train/`
        folders = _with_images(folders[0])
    splits = _splits_among(folders)
    if not splits:
        return None
    return [
        entry if folder in splits else entry._replace(label="")
        for folder in folders
        for entry in classes_under(folder, data, splits.get(folder, ""))
    ]


def _splits_among(folders: list[Path]) -> dict[Path, str]:
    """The folders that are splits, or none if they are classes: `train` is also a vehicle."""
    mentioned = {folder: split_mentioned(folder.name) for folder in folders}
    if len(set(mentioned.values())) > 1 and all(mentioned.values()) and all(map(_with_images, folders)):
        return mentioned
    splits = {folder: split for folder in folders if (split := split_named(folder.name))}
    hold_classes = any(map(_with_images, splits))
    if len(splits) == len(folders) > 1 and not hold_classes:
        raise TraitshotError(
            f"{some(folder.name for folder in folders)} in {folders[0].parent} hold images but no classes. "
            "Put the images in a sub-folder for each class, or give a table of path and label."
        )
    if hold_classes and (len(splits), len(folders)) == (1, 2):
        raise TraitshotError(
            f"{some(folder.name for folder in folders)} in {folders[0].parent} could be splits or classes. "
            "Name splits 'train', 'val' and 'test', or give the class another name."
        )
    return splits if hold_classes and (len(splits) > 1 or len(folders) == 1) else {}


def _with_images(folder: Path) -> list[Path]:
    return [inner for inner in sub_folders(folder) if any(walk_images(inner))]
