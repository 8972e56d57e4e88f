"""Where this pipeline's tables are. The base, validation and test classes each have a folder."""

from pathlib import Path

import pandas as pd

from stages.stage import ARTIFACTS, read

FOLDER = ARTIFACTS / "ecer"
PARTS = ("base", "val", "test")


def file_of(part: str, name: str) -> Path:
    (FOLDER / part).mkdir(parents=True, exist_ok=True)
    return FOLDER / part / name


def read_part(part: str, name: str) -> pd.DataFrame:
    return read(f"ecer/{part}/{name}")


def write_part(part: str, name: str, table: pd.DataFrame) -> None:
    table.to_parquet(file_of(part, f"{name}.parquet"), index=False)
