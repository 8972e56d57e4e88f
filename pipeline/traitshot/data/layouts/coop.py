"""CoOp's split file: JSON whose `train`, `val` and `test` list `[path, class number, class name]`."""

from collections import Counter
from pathlib import Path

from traitshot.core.errors import TraitshotError, first_line, some
from traitshot.core.parsing import parse_json
from traitshot.data.images import is_hidden
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.exports import read_export
from traitshot.data.layouts.table.finding import starts_as_table
from traitshot.data.names import label_of

PROBES = 20


def read(source: Source) -> Listing | None:
    files = source.files_named("split_zhou_*.json" if source.is_folder else "*.json")
    if not files or (not source.is_folder and (starts_as_table(files[0]) or read_export(files[0]) is not None)):
        return None
    if len(files) > 1:
        raise TraitshotError(
            f"{source.path} has the split files {some(map(source.relative, files))}. Give one as the data."
        )
    listed = _read(source.use(files[0]))
    folder = _image_folder(files[0], [entry.path for entry in listed]).relative_to(source.root)
    entries = [entry._replace(path=(folder / entry.path).as_posix()) for entry in listed]
    return Listing("coop", f"the CoOp split file {files[0].name!r}", entries)


def _read(file: Path) -> list[Entry]:
    try:
        content = parse_json(file.read_bytes())
        rows = [
            (path.lstrip("/"), int(number), label_of(str(name)), split)
            for split in ("train", "val", "test")
            for path, number, name in content.get(split, [])
        ]
        if not rows:
            raise ValueError("it lists no images")
    except (OSError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise TraitshotError(
            f"{file} is not a CoOp split file: {first_line(error)}. "
            "It needs 'train' and 'test' lists of [path, class number, class name]."
        ) from error
    uses = Counter(name for _, name in {(number, name) for _, number, name, _ in rows})
    return [Entry(path, name if uses[name] == 1 else f"{name} ({number})", split) for path, number, name, split in rows]


def _image_folder(file: Path, paths: list[str]) -> Path:
    """Each set has its own name for the image folder, so look for the one that holds the listed images."""
    probes = paths[:: max(1, len(paths) // PROBES)]
    folders = [file.parent, *sorted(f for f in file.parent.iterdir() if f.is_dir() and not is_hidden(f.name))]
    hits = [sum((folder / path).is_file() for path in probes) for folder in folders]
    if not any(hits):
        raise TraitshotError(
            f"The images that {file} lists, such as {paths[0]!r}, are not in its folder or one below. "
            "Unpack them beside it."
        )
    return folders[hits.index(max(hits))]
