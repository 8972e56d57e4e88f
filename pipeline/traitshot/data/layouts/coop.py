"""CoOp's split file: JSON whose `train`, `val` and `test` list `[path, class number, class name]`."""

import json
from collections import Counter
from pathlib import Path

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.data.images import sub_folders
from traitshot.data.layouts.entry import Entry

PROBES = 20


def entries(data: Path) -> list[Entry] | None:
    files = sorted(data.glob("split_zhou_*.json")) if data.is_dir() else [data]
    if not files or files[0].suffix.lower() != ".json":
        return None
    if len(files) > 1:
        raise TraitshotError(f"{data} has the split files {some(f.name for f in files)}. Give one as the data.")
    listed = _read(files[0])
    folder = _image_folder(files[0], [entry.path for entry in listed])
    return [entry._replace(path=(folder / entry.path).as_posix()) for entry in listed]


def _read(file: Path) -> list[Entry]:
    try:
        content = json.loads(file.read_bytes())
        rows = [
            (path.lstrip("/"), int(number), str(name), split)
            for split in ("train", "val", "test")
            for path, number, name in content.get(split, [])
        ]
        if not rows:
            raise ValueError("it lists no images")
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise TraitshotError(
            f"{file} is not a CoOp split file: {first_line(error)}. "
            "It needs 'train' and 'test' lists of [path, class number, class name]."
        ) from error
    uses = Counter(name for _, name in {(number, name) for _, number, name, _ in rows})
    return [Entry(path, name if uses[name] == 1 else f"{name} ({number})", split) for path, number, name, split in rows]


def _image_folder(file: Path, paths: list[str]) -> Path:
    """Each set has its own name for the image folder, so look for the one that holds the listed images."""
    probes = paths[:: max(1, len(paths) // PROBES)]
    folders = [file.parent, *sub_folders(file.parent)]
    hits = [sum((folder / path).is_file() for path in probes) for folder in folders]
    if not any(hits):
        raise TraitshotError(
            f"The images that {file} lists, such as {paths[0]!r}, are not in its folder or one below. "
            "Unpack them beside it."
        )
    return folders[hits.index(max(hits))].relative_to(file.parent)
