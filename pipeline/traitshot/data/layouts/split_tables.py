"""A table a split, as miniImageNet comes: `train.csv`, `val.csv` and `test.csv` beside a flat `images/`."""

from pathlib import Path

from traitshot.data.layouts.entry import Entry
from traitshot.data.layouts.table import COLUMNS
from traitshot.data.tables import read_table


def entries(data: Path) -> list[Entry] | None:
    tables = {split: data / f"{split}.csv" for split in ("train", "val", "test")}
    if not (data / "images").is_dir() or not all(file.is_file() for file in tables.values()):
        return None
    return [
        Entry(f"images/{path.removeprefix('images/')}", label, split)
        for split, file in tables.items()
        for path, label, _ in read_table(file, COLUMNS, optional=["split"]).itertuples(index=False)
    ]
