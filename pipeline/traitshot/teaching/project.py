"""A project's plain files. Each change is written before it is taken as made."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml
from filelock import FileLock, Timeout

from traitshot.config.project import SETTINGS_FILE, TABLES, project_settings, tables_in_use
from traitshot.config.reading import make_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.core.files import write_file
from traitshot.data.layouts.table.cells import answers_of
from traitshot.data.marks import CORNERS
from traitshot.data.names import is_no_label, label_of, refuse_near_twins
from traitshot.data.sheets import rows_of
from traitshot.data.tables import matches, read_table, write_table

FILES = {"labels": TABLES["data"], "traits": TABLES["descriptions"], "classes": "classes.csv"}
COLUMNS = {"labels": ["path", "label"], "traits": ["label", "text"], "classes": ["label"]}
OPTIONAL = {"labels": ["pile", "group", *CORNERS], "traits": [], "classes": []}
USUAL = {"shots": "all", "traits.extra_classes": True}  # every label counts, and so does every class with traits


class Tables(NamedTuple):
    """The tables at one `revision`, all cells as text. They are never changed in place, so any thread may read them.

    `labels` has absolute paths. `classes` keeps the order in which the classes were named, which gives their keys.
    """

    revision: int
    labels: pd.DataFrame
    traits: pd.DataFrame
    classes: pd.DataFrame

    @property
    def class_labels(self) -> list[str]:
        return list(filter(None, dict.fromkeys([*self.classes["label"], *self.labels["label"], *self.traits["label"]])))


class Project:
    def __init__(self, folder: Path, given: Mapping[str, Any]) -> None:
        """`given` settings join those that the project has. The LLM's are not kept, because they may hold a key."""
        self.folder, self.lock = folder.resolve(), threading.RLock()
        self.model, self.pile = self.folder / "model", self.folder / TABLES["unlabelled"]
        is_used = folder.is_file() or any(not file.name.startswith(".") for file in folder.glob("*"))
        if is_used and not (folder / SETTINGS_FILE).is_file():
            raise TraitshotError(f"{folder} exists and is not a project of `teach`. Choose a new or empty folder.")
        if named := [name for name in TABLES if name in given]:
            raise TraitshotError(f"A project has its own {named[0]}, in {folder / TABLES[named[0]]}. Put yours there.")
        self.given = make_settings(USUAL, project_settings(folder), given).anchored()
        self._stamps: object = None
        self._tables = Tables(0, *(self._read(name) for name in FILES))
        self.labelled_paths = self._tables.labels["path"].tolist()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Two servers on one project would write over each other's work."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.folder / ".lock").acquire(timeout=0)
        except Timeout:
            raise TraitshotError(f"{self.folder} is open in another `teach`. Use that one, or stop it.") from None
        with held:
            write_file(self.folder / SETTINGS_FILE, yaml.safe_dump(self._kept_settings(), allow_unicode=True))
            yield

    def settings(self) -> Settings:
        """What `fit` is given."""
        return make_settings(self._kept_settings(), tables_in_use(self.folder, self.given.multi_label))

    def tables(self) -> Tables:
        """As they are on disk, where the user may have edited them."""
        with self.lock:
            if (stamps := self._stamps_now()) != self._stamps:
                self._tables = Tables(self._tables.revision + 1, *(self._read(name) for name in FILES))
                self._stamps = stamps
            return self._tables

    def label(self, paths: Iterable[str], rows: list[dict[str, Any]]) -> None:
        """Replace the rows of these photos. Each keeps its cells in any column that the user has added."""

        def changed(tables: Tables) -> Tables:
            former = tables.labels["path"].isin(set(paths))
            own = (
                tables.labels[former]
                .drop(columns=["label", "pile", *CORNERS])
                .drop_duplicates("path")
                .set_index("path")
            )
            new = [row | (own.loc[row["path"]].to_dict() if row["path"] in own.index else {}) for row in rows]
            return tables._replace(labels=_joined(tables.labels[~former], new))

        self._change(changed)

    def edit_traits(self, label: str, old: str | None, new: Iterable[str]) -> None:
        """Without `old`, add the `new` traits. With it, reword that trait, or remove it if nothing is new."""

        def changed(tables: Tables) -> Tables:
            traits, texts = tables.traits, list(filter(None, map(label_of, new)))
            edited = (traits["label"] == label) & (traits["text"] == old)
            if edited.any():
                traits = traits.assign(text=traits["text"].mask(edited, texts[0])) if texts else traits[~edited]
            else:
                traits = _joined(traits, [{"label": label, "text": text} for text in texts])
            return tables._replace(traits=traits[~traits.duplicated(["label", "text"]) | (traits["label"] != label)])

        self._change(changed)

    def rename(self, old: str | None, new: str | None) -> None:
        """Without `old`, add a class. Without `new`, remove one that has no photos. Two of one name become one."""

        def changed(tables: Tables) -> Tables:
            if old is None:
                return tables._replace(classes=_joined(tables.classes, [{"label": new}]))
            if new is None and (tables.labels["label"] == old).any():
                raise TraitshotError(f"The class {old!r} still has photos. Give them another class first.")
            renamed = (table.assign(label=table["label"].mask(table["label"] == old, new)) for table in tables[1:])
            return Tables(tables.revision, *(table.dropna().drop_duplicates() for table in renamed))

        self._change(changed)

    def write_pile(self, photos: pd.DataFrame) -> None:
        self._write(photos[["path", "group"]].sort_values("path"), self.pile, ["path"])

    def _change(self, changed: Callable[[Tables], Tables]) -> None:
        with self.lock:
            before = self.tables()
            after = changed(before)
            refuse_near_twins(after.class_labels, "The project")
            if unfit := next(filter(is_no_label, after.class_labels), None):
                raise TraitshotError(f"In a table, {unfit!r} means that a photo has no label. Choose another name.")
            after = after._replace(classes=pd.DataFrame({"label": after.class_labels}, dtype=str))
            for name, file in FILES.items():
                if not (table := getattr(after, name)).equals(getattr(before, name)):
                    table = _as_cells(table, self.given.multi_label) if name == "labels" else table
                    self._write(table, self.folder / file, COLUMNS[name])
            self._tables, self._stamps = after._replace(revision=before.revision + 1), self._stamps_now()

    def _read(self, name: str) -> pd.DataFrame:
        if not (file := self.folder / FILES[name]).exists():
            return pd.DataFrame(columns=COLUMNS[name] + OPTIONAL[name], dtype=str)
        table = _with_every_column(file, COLUMNS[name], OPTIONAL[name])
        if name == "labels":
            table["path"] = pd.array([os.path.normpath(self.folder / path) for path in table["path"]], dtype=str)
            table = _from_cells(table, self.given.multi_label)
            table["pile"] = table["pile"].where(table["pile"] == "", self.pile.name)
            marks = table.loc[(table[CORNERS] != "").any(axis=1), CORNERS]
            if not marks.map(lambda cell: cell.replace(".", "", 1).isdecimal()).all(axis=None):
                raise TraitshotError(f"{file}: a mark needs a number under each of x0, y0, x1 and y1.")
        return table

    def _write(self, table: pd.DataFrame, file: Path, required: list[str]) -> None:
        """Without empty columns, and with paths from the project, so that it can move together with its photos."""
        table = table[[name for name in table if name in required or (table[name] != "").any()]]
        write_table(table.assign(path=table["path"].map(self._relative)) if "path" in table else table, file)

    def _relative(self, path: str) -> str:
        same_drive = os.path.splitdrive(path)[0] == self.folder.drive
        return os.path.relpath(path, self.folder).replace(os.sep, "/") if same_drive else path

    def _kept_settings(self) -> dict[str, Any]:
        return self.given.model_dump(mode="json", exclude_unset=True, exclude={"llm", *TABLES})

    def _stamps_now(self) -> object:
        files = (self.folder / file for file in FILES.values())
        return [(file.stat().st_mtime_ns, file.stat().st_size) if file.exists() else None for file in files]


def _with_every_column(file: Path, required: list[str], optional: list[str]) -> pd.DataFrame:
    """A column that the user has added must still be there when the table is written again."""
    known = dict.fromkeys(required + optional, ())
    rows = (cells for _, cells in rows_of(file, lambda cells: len(matches(cells, known))))
    header = next((cells for cells in rows if matches(cells, known).keys() >= set(required)), [])
    others = [cell for cell in header if cell and not matches([cell], known)]
    return read_table(file, known | dict.fromkeys(others, ()), optional + others)


def _as_cells(table: pd.DataFrame, multi_label: bool) -> pd.DataFrame:
    """The labels as lists of one, if `fit` would misread any, as it splits `red wine` beside `red` and `wine`."""
    if all(own == [(cell, None)] for cell, own in answers_of({*table["label"]} - {""}, multi_label).items()):
        return table
    return table.assign(label=table["label"].map(lambda label: label and json.dumps([label], ensure_ascii=False)))


def _from_cells(table: pd.DataFrame, multi_label: bool) -> pd.DataFrame:
    """A row for each label that `fit` reads. Where a photo has one label, no cell is split."""
    answers = answers_of({*table["label"]}, multi_label).items()
    labels = {cell: [cell] if own[1:] and not multi_label else [label for label, _ in own] for cell, own in answers}
    return table.assign(label=table["label"].map(labels)).explode("label", ignore_index=True).fillna("").astype(str)


def _joined(table: pd.DataFrame, rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.concat([table, pd.DataFrame(rows, dtype=str)], ignore_index=True).fillna("").astype(str)
