"""`train/`, `val/` and `test/`, or some of them, each with a folder a class."""

from pathlib import Path

from traitshot.data.images import sub_folders, walk_images
from traitshot.data.layouts.class_folders import classes_under
from traitshot.data.layouts.entry import Entry, split_named
from traitshot.errors import TraitshotError, some


def entries(data: Path) -> list[Entry] | None:
    if not data.is_dir():
        return None
    folders = _with_images(data)
    if len(folders) == 1 and not split_named(folders[0].name):  # as in ImageNet's `images/train/`
        folders = _with_images(folders[0])
    splits = [folder for folder in folders if split_named(folder.name)]
    others = [folder.name for folder in folders if folder not in splits]
    # `train/` may also be a class of vehicle. Then it holds photos, not classes, or is the only such name.
    if not any(map(_with_images, splits)):
        if len(splits) > 1 and not others:
            raise TraitshotError(
                f"{some(folder.name for folder in splits)} in {data} hold images but no classes. "
                "Put the images in a sub-folder for each class, or give a table of path and label."
            )
        return None
    if others and len(splits) == 1:
        if len(others) > 1:
            return None
        raise TraitshotError(
            f"{data} holds {splits[0].name!r} and {others[0]!r}, which could be splits or classes. "
            "Name splits 'train', 'val' and 'test', or rename the class."
        )
    found = [entry for folder in splits for entry in classes_under(folder, data, split_named(folder.name))]
    strays = [
        entry for folder in folders if folder not in splits for entry in classes_under(folder, data, "")
    ]
    return found + [entry._replace(label="") for entry in strays]


def _with_images(folder: Path) -> list[Path]:
    return [inner for inner in sub_folders(folder) if any(walk_images(inner))]
