"""The header of a table of photos, and its columns of paths and splits."""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path

import pandas as pd

from traitshot.core.errors import TraitshotError, some
from traitshot.data.images import is_image_name
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.table.boxes import box_places
from traitshot.data.layouts.table.label_studio import flattened
from traitshot.data.names import (
    HELD_OUT,
    is_about_splits,
    plain,
    split_mentioned,
    split_named,
    splits_among,
    without_split,
)
from traitshot.data.sheets import HEADER_WITHIN_ROWS, PAIR_HEADER, Row, read_records, record_rows, rows_of
from traitshot.data.tables import matches, place_of, table_body

PATH_WORDS = ("file", "image", "img", "photo", "picture")
COLUMNS = {
    "path": ("paths", *(word + end for word in PATH_WORDS for end in ("", "name", "names", "path", "paths", "file"))),
    "label": ("labels", "class", "class name", "category", "target"),
    "split": ("set", "subset", "partition"),
}
# Competitions list ids, which are the files' names without the extension.
ID_HEADERS = ("image id", "img id", "photo id", "file id", "id code", "isic id", "id", "uid", "guid", "uuid", "name")
# Under these, a column is the split if any cell names one. They also head other things, such as a photo's origin.
SPLIT_HEADERS = re.compile(".*split.*|usage|use|dataset|phase|stage|mode|fold|purpose|role")
# Spreadsheets save TRUE and FALSE in the user's language.
YES = {"1", "1.0", "true", "yes", "y", "t", "x", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"}
NO = {"0", "0.0", "false", "no", "n", "f", "", "falsch", "faux", "falso", "onwaar"}
CELEBA_FILE, CELEBA_SPLITS = "list_eval_partition", {"0": "train", "1": "val", "2": "test"}
NAME_THEN_LABEL = re.compile(r"(.*?\.\w{3,4})\s+(.*)")


@dataclass
class PhotoTable:
    """`body` is indexed by line, and its columns by their places in `header`.

    A table `is_bare` if its file has no header.
    """

    file: Path
    header: list[str]
    body: pd.DataFrame
    source: Source
    is_bare: bool = False

    @classmethod
    def read(cls, file: Path, source: Source) -> "PhotoTable":
        is_json = file.suffix.lower() == ".json"
        rows = record_rows(flattened(read_records(file))) if is_json else rows_of(file, partial(_score, source=source))
        start = [row for row in islice(rows, HEADER_WITHIN_ROWS) if any(row[1])]
        if not start:
            raise TraitshotError(f"{file} is empty. It needs the columns 'path' and 'label'.")
        if (at := _header_place(start, file, source)) is not None:
            body = table_body(file, start[at][1], chain(start[at + 1 :], rows))
            return cls(file, start[at][1][: body.shape[1]], body, source, is_json and start[at][1] == PAIR_HEADER)
        bare = [(line, _cut_after_name(cells)) for line, cells in chain(start, rows)]
        header = [f"column {place + 1}" for place in range(max(len(cells) for _, cells in bare))]
        return cls(file, header if len(header) > 1 else ["path"], table_body(file, header, iter(bare)), source, True)

    @cached_property
    def headed(self) -> dict[str, list[int]]:
        """The places of the columns whose headers call them the path, the label or the split."""
        return {name: [] for name in COLUMNS} | matches(self.header, COLUMNS)

    @cached_property
    def paths(self) -> list[str]:
        return self.body[self.path_place].tolist()

    @cached_property
    def path_place(self) -> int:
        if (chosen := self._chosen("path_column")) is not None:
            return chosen
        first = {place: cells.head(HEADER_WITHIN_ROWS).tolist() for place, cells in self.body.items()}
        with_images = [place for place in range(len(self.header)) if any(map(is_image_name, first[place]))]
        headed = self.headed["path"]
        choices = [[p for p in headed if p in with_images], headed, with_images, *map(self.places_of, ID_HEADERS)]
        places = next(filter(None, choices), [])
        if not places:
            raise TraitshotError(
                f"{self.file} has no column 'path'; its header seems to be {some(self.header)}. "
                "Choose one with --path-column, or exclude the file if it holds no labels."
            )
        fullest = max(places, key=lambda place: sum(map(len, first[place])))
        if all(all(map(str.endswith, first[fullest], first[place])) for place in places):  # a path, and its name
            return fullest
        return place_of(self.file, "path", places, self.header, "Choose one with --path-column")

    @cached_property
    def label_place(self) -> int | None:
        if (chosen := self._chosen("label_column")) is not None or not self.headed["label"]:
            return chosen
        return place_of(self.file, "label", self.headed["label"], self.header, "Choose one with --label-column")

    @cached_property
    def group_place(self) -> int | None:
        if (chosen := self._chosen("group_column")) is not None:
            return chosen
        if len(self.header) == 2 and self.source.needs_labels and not self.source.is_folder:
            return None  # the only other column is the labels, whatever it is called
        return next((place for place in self.places_of("group") if place != self.label_place), None)

    @cached_property
    def box_places(self) -> list[int]:
        return box_places(self.header, self.body, {self.path_place, self.label_place, self.group_place})

    @cached_property
    def other_places(self) -> list[int]:
        """The filled columns that have no role yet."""
        taken = {self.path_place, self.label_place, self.group_place, *self.box_places, *self.split_columns}
        taken |= {*self.places_of("pile"), *self.headed["split"], *self.headed["path"]}
        return [place for place in range(len(self.header)) if place not in taken and (self.body[place] != "").any()]

    @property
    def is_manifest(self) -> bool:
        return all(map(self.places_of, ("path", "label", "split", "group")))

    @cached_property
    def split_columns(self) -> dict[int, dict[str, str]]:
        """Each column that tells the split, under whatever header, with the split that each of its values means."""
        places = set(range(len(self.header))) - {self.path_place, self.label_place, self.group_place}
        columns = {place: self._flag_meanings(place) or self._word_meanings(place) for place in sorted(places)}
        return {place: meanings for place, meanings in columns.items() if meanings}

    def splits(self) -> list[str]:
        """Each row's split, or "". A photo that any column holds out is held out."""
        splits = pd.Series("", self.body.index)
        columns = {place: self.split_columns[place] for place in self.headed["split"] if place in self.split_columns}
        for split in ("train", *HELD_OUT):
            for place, meanings in (columns or self.split_columns).items():
                splits[self.body[place].isin([value for value in meanings if meanings[value] == split])] = split
        return splits.tolist()

    def places_of(self, name: str) -> list[int]:
        return [place for place, header in enumerate(self.header) if plain(header) == plain(name)]

    def is_flag(self, place: int) -> bool:
        return all(value.lower() in YES | NO for value in self.body[place].unique())

    def _chosen(self, option: str) -> int | None:
        """The column that an option names. A table that lacks it, such as one of corrections, is read as usual."""
        name = getattr(self.source.options, option)
        if not (places := self.places_of(name) if name else []):
            return None
        self.source.options_used.add(option)
        return places[0]

    @cached_property
    def _has_split_codes(self) -> bool:
        """Beside the paths in `pets_split.txt`, numbers are splits. In `train_split.txt`, they are labels."""
        name = self.file.stem
        is_of_all = not split_mentioned(name) or split_mentioned(without_split(name))
        is_named = name == CELEBA_FILE or (is_of_all and re.search(r"(split|partition)s?\d*$", plain(name)))
        return bool(is_named and len(self.header) == 2 and self.body[1 - self.path_place].str.isdigit().all())

    def _word_meanings(self, place: int) -> dict[str, str]:
        values = [value for value in self.body[place].unique() if value]
        is_headed = place in self.headed["split"] or is_about_splits(self.header[place]) or self._has_split_codes
        if not is_headed and (len(values) > HEADER_WITHIN_ROWS or list(map(plain, values)) == ["valid"]):
            return {}
        named = CELEBA_SPLITS if self.file.stem == CELEBA_FILE else splits_among(values if len(values) <= 3 else [])
        meanings = {value: split_named(value) or named.get(value, "") for value in values}
        splits = set(meanings.values())
        is_headed |= any(splits) and bool(SPLIT_HEADERS.fullmatch(plain(self.header[place])))
        if not is_headed and "" in splits and not ("train" in splits and splits.intersection(HELD_OUT)):
            return {}  # `train` may be a vehicle
        self._require_known(
            place, [value for value, split in meanings.items() if not split], "'train', 'val' or 'test'"
        )
        return meanings

    def _flag_meanings(self, place: int) -> dict[str, str]:
        """A column such as `is_valid`. A bare `train` may be one class of a one-hot table."""
        name = plain(self.header[place])
        bare = re.sub("^(isin|is|in|(used?)?for)", "", name)
        if name == "invalid" or not (split := split_named(bare)):
            return {}
        is_set = {value: value.lower() in YES for value in self.body[place].unique()}
        if bare == name:
            is_class = self.label_place is None and sum(map(self.is_flag, range(len(self.header)))) > 1
            if is_class or not self.is_flag(place) or len(set(is_set.values())) < 2:
                return {}
        self._require_known(place, [value for value in is_set if value.lower() not in YES | NO], "'true' or 'false'")
        return {value: split if yes else "val" if split == "train" else "train" for value, yes in is_set.items()}

    def _require_known(self, place: int, unknown: list[str], choices: str) -> None:
        if unknown:
            line = self.body.index[self.body[place] == unknown[0]][0]
            raise TraitshotError(
                f"{self.file}, line {line}: {self.header[place]!r} has the split {unknown[0]!r}. Use {choices}."
            )


def is_path_header(cell: str) -> bool:
    return "path" in matches([cell], COLUMNS)


def is_id_header(cell: str) -> bool:
    return plain(cell) in map(plain, ID_HEADERS)


def _score(cells: list[str], source: Source) -> int:
    chosen = {name: () for name in (source.options.path_column, source.options.label_column) if name}
    return 2 * len(matches(cells, COLUMNS | chosen)) + any(map(is_id_header, cells)) + any(map(is_image_name, cells))


def _header_place(start: list[Row], file: Path, source: Source) -> int | None:
    """Of the rows above the first photo, the one most like a header. None for a bare list of photos."""
    photos = [at for at, (_, cells) in enumerate(start) if any(map(is_image_name, _cut_after_name(cells)))]
    above = range(photos[0] if photos else len(start))
    best = max(above, key=lambda at: (_score(start[at][1], source), at if photos else -at), default=None)
    return None if best is not None and file.suffix.lower() == ".txt" and not _score(start[best][1], source) else best


def _cut_after_name(cells: list[str]) -> list[str]:
    """Lists in text files put a space between a photo and its label."""
    found = NAME_THEN_LABEL.fullmatch(cells[0]) if len(cells) == 1 else None
    return list(found.groups()) if found and is_image_name(found[1]) else cells
