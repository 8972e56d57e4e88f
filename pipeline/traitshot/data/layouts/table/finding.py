"""Which of a folder's files list its photos. What a file holds decides, more than what it is called."""

import posixpath
import re
from itertools import islice
from pathlib import Path

from traitshot.data.images import is_image_name
from traitshot.data.layouts.source import SIDE_FILES, Source
from traitshot.data.layouts.table.columns import is_id_header, is_path_header
from traitshot.data.names import plain, split_mentioned
from traitshot.data.sheets import HEADER_WITHIN_ROWS, OTHER_WORKBOOKS, TEXT_SUFFIXES, WORKBOOKS, rows_of

TABLES = (*TEXT_SUFFIXES, *WORKBOOKS, *OTHER_WORKBOOKS, ".parquet")
START_BYTES = 2**16
LABEL_WORDS = "label|annotation|truth"


def find_lists(source: Source) -> list[Path]:
    files = [file for file in source.files_named("*") if file.suffix.lower() in SIDE_FILES]
    if not files or not source.is_folder:
        return files
    stems = {posixpath.splitext(posixpath.basename(photo))[0] for photo in source.contents.images}
    stems |= {stem.lstrip("0") for stem in stems if stem.isdigit()}
    names = set(map(posixpath.basename, source.photos))
    folder_names = {posixpath.basename(posixpath.dirname(photo)) for photo in source.photos}
    tables = []
    for file in files:
        is_of_one_photo = file.stem in stems or any(is_image_name(f".{suffix}") for suffix in file.name.split(".")[1:])
        if source.relative(file) in source.used or (is_of_one_photo and not re.search(LABEL_WORDS, file.stem.lower())):
            continue
        cells = _first_cells(file)
        is_output = "confidence" in cells and not {"error", "x0"}.isdisjoint(cells)
        if "submission" in file.stem.lower() or (is_output and file.stem != "labels"):
            source.ignore("tables of predictions", [source.relative(file)])
        elif _lists_photos(file, cells, names, stems - folder_names, len(folder_names)):
            tables.append(file)
    return tables


def is_named_for_labels(file: Path) -> bool:
    return bool(re.search(f"{LABEL_WORDS}|classes", plain(file.stem)) or split_mentioned(file.stem))


def starts_as_table(file: Path) -> bool:
    """Whether JSON starts as a list does, or like `{"1.jpg": "cat"`."""
    first, key, colon = [*_first_cells(file), "", "", ""][:3]
    return first == "[" or (is_image_name(key) and not colon.endswith("{"))


def _lists_photos(file: Path, cells: list[str], names: set[str], stems: set[str], folders: int) -> bool:
    suffix, is_split = file.suffix.lower(), bool(split_mentioned(file.stem))
    names_images = any(is_image_name(word) for cell in cells for word in re.split(r"[\s?]", cell))
    ids = {posixpath.basename(cell) for cell in cells} & stems
    words = {word for cell in cells for word in re.split(r"[^\w.()-]+", cell)} | set(map(posixpath.basename, cells))
    mentions = len(words & names) + sum(len(word) > 2 and not word.isdigit() for word in words & stems)
    if suffix not in (".csv", ".tsv") and mentions > max(1, len(cells) / 4 if suffix == ".txt" else 0):
        return True
    if suffix not in TABLES:
        is_opaque = suffix not in (".yaml", ".yml", ".xml")
        return bool(re.search(LABEL_WORDS, file.stem.lower())) and (is_opaque or names_images)
    if suffix == ".txt":
        has_header = any(map(is_path_header, cells[:HEADER_WITHIN_ROWS]))  # as a spreadsheet saves text
        first = re.match(r"(\S+)\s+[^\W\d]", " ".join(cells[:2]))  # a photo, and then a word
        is_meant = has_header or is_named_for_labels(file) or (first and is_image_name(first[1]))
        is_meant = bool(is_meant or re.search("split|partition", file.stem.lower()))
        return (names_images and is_meant) or (is_split and bool(ids))
    if suffix == ".json":
        is_export = {"image_id", "category_id"} <= set(cells) or ("labels" in cells and len(ids) > 1)
        return is_export or (names_images and (starts_as_table(file) or is_named_for_labels(file)))
    if not cells or suffix in OTHER_WORKBOOKS:
        return names_images or is_named_for_labels(file)
    # A table of the classes' names has ids too, which may equal numbered photos' names. It has one per folder.
    is_numbered = all(map(str.isdigit, ids)) and not is_split
    has_ids = any(map(is_id_header, cells)) and len(ids) > (folders if is_numbered else 0)
    has_paths = any(map(is_path_header, cells[:HEADER_WITHIN_ROWS])) and (bool(ids) or is_named_for_labels(file))
    return names_images or has_ids or has_paths or mentions > max(1, folders)


def _first_cells(file: Path) -> list[str]:
    """Roughly the first cells. A text file may be in any encoding and have any fault: reading it will tell."""
    if file.suffix.lower() in (*WORKBOOKS, ".parquet"):
        rows = rows_of(file, lambda cells: any(is_image_name(cell) or is_path_header(cell) for cell in cells))
        return [cell for _, cells in islice(rows, 20 * HEADER_WITHIN_ROWS) for cell in cells if cell]
    with file.open("rb") as opened:
        text = opened.read(START_BYTES).decode(errors="ignore").replace("\0", "").lstrip("\ufeff")
    return [cell for found in re.findall(r'\[|[^\[,;|\t\r\n"]+', text) if (cell := found.strip())]
