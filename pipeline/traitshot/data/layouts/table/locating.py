"""From a table's cells to the files that they mean. One way of reading the cells serves the whole table."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from traitshot.core.errors import TraitshotError, some
from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.finders import ABSOLUTE, ByName, FromFolder
from traitshot.data.layouts.table.label_studio import path_in

PROBES = 200
MISSING = "no such file"

Finder = Callable[[Entry], list[str]]  # the paths, from the data root, that a row may mean


def locate(
    rows: list[Entry], file: Path, source: Source, *, strict: bool = True, is_prediction: bool = False
) -> tuple[list[Entry], bool]:
    """The rows with their photos' paths from the data root, and whether those were found by name.

    A row whose photo is missing has a `reason`.
    """
    probes = [_normal(row) for row in rows[:: -(-len(rows) // PROBES) or 1] if row.path]
    find = _finder(probes, file, source, is_prediction)
    entries = []
    for row in map(_normal, rows):
        found = find(row) if row.path else []
        if strict and len(found) > 1:
            raise TraitshotError(f"{row.path!r} in {file} could be {some(found)}. Write the whole path.")
        if not found and file.parent != source.root and not ABSOLUTE.match(row.path):
            row = row._replace(path=posixpath.join(source.relative(file.parent), row.path))
        entries.append(row._replace(path=found[0]) if found else row._replace(reason=MISSING))
    return entries, isinstance(find, ByName)


def _normal(row: Entry) -> Entry:
    return row._replace(path=row.path and posixpath.normpath(path_in(row.path).replace("\\", "/")))


def _finder(probes: list[Entry], file: Path, source: Source, is_prediction: bool) -> Finder:
    """Paths start at the table's folder. If most do not, they start at another folder, or are only names."""
    # `predict` on standard output, and any of release 0.1.0, starts its paths at the working folder.
    starts = [posixpath.dirname(source.relative(file))]
    if source.is_folder:
        starts.append("")
    elif is_prediction or all("/" in row.path for row in probes):
        starts += [Path.cwd().as_posix(), source.root.resolve().parent.as_posix()]
    finders = [FromFolder(start, source.root) for start in starts]
    files = [[(source.root / path).resolve() for row in probes for path in find(row)] for find in finders]
    if 2 * len(files[0]) > len(probes):
        chosen, rivals = 0, files[1:2] if is_prediction else []
    else:
        chosen, rivals = files.index(max(files, key=len)), files[1:]
    if not source.is_folder and any(len(other) >= len(files[chosen]) and other != files[chosen] for other in rivals):
        raise TraitshotError(
            f"The paths in {file}, such as {probes[0].path!r}, lead to other photos from the working folder "
            "than from beside the table. Run the command in the table's folder, or write absolute paths."
        )
    if 2 * len(files[chosen]) > len(probes):
        return finders[chosen]
    by_name = ByName(probes, file, source)
    if files[chosen] and sum(bool(by_name(row)) for row in probes) <= len(files[chosen]):
        return finders[chosen]
    return by_name if source.photos else lambda _: []
