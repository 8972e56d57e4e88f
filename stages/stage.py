"""What every stage shares: where its files are, and how it starts."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from traitshot.config.reading import read_settings
from traitshot.config.settings import BASELINE_NAMES, Settings
from traitshot.core.errors import exit_on_user_error

ARTIFACTS = Path("artifacts")


def read(name: str) -> pd.DataFrame:
    return pd.read_parquet(ARTIFACTS / f"{name}.parquet")


def write(name: str, table: pd.DataFrame) -> None:
    table.to_parquet(ARTIFACTS / f"{name}.parquet", index=False)


def head_file(method: str) -> Path:
    folder = ARTIFACTS / "baselines" if method in BASELINE_NAMES else ARTIFACTS
    return folder / f"{method}.safetensors"


def write_plot(name: str, table: pd.DataFrame) -> None:
    """DVC's plots cannot read Parquet."""
    table.to_json(ARTIFACTS / f"{name}.json", orient="records", force_ascii=False, double_precision=5)


def write_losses(name: str, losses: list[float]) -> None:
    write_plot(name, pd.DataFrame({"epoch": range(1, len(losses) + 1), "loss": losses}))


def run(stage: Callable[[Settings], None]) -> None:
    with exit_on_user_error():
        ARTIFACTS.mkdir(exist_ok=True)
        stage(read_settings(Path("params.yaml")))
