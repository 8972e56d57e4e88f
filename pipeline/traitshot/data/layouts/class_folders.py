"""A folder a class: `<class>/**/<image>`."""

from pathlib import Path

from traitshot.data.images import find_images
from traitshot.data.layouts.entry import Entry


def entries(data: Path) -> list[Entry] | None:
    return classes_under(data, data, "") if data.is_dir() else None


def classes_under(folder: Path, root: Path, split: str) -> list[Entry]:
    """Each image, labelled by the sub-folder of `folder` that holds it. One outside them all has no label."""
    start, depth = len(root.parts), len(folder.parts)
    found = (image.parts for image in find_images(folder))
    return [Entry("/".join(parts[start:]), parts[depth] if len(parts) > depth + 1 else "", split) for parts in found]
