"""What every stage shares: where its files are, and how it starts."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from traitshot.config.reading import read_settings
from traitshot.config.settings import Settings
from traitshot.core.errors import exit_on_user_error

ARTIFACTS = Path("artifacts")
UNUSED = "This run has no use for this output.\n"


def read(name: str) -> pd.DataFrame:
    return pd.read_parquet(ARTIFACTS / f"{name}.parquet")


def write(name: str, table: pd.DataFrame) -> None:
    table.to_parquet(ARTIFACTS / f"{name}.parquet", index=False)


def read_json(name: str) -> Any:
    return json.loads((ARTIFACTS / f"{name}.json").read_bytes())


def write_json(name: str, value: Any) -> None:
    (file := ARTIFACTS / f"{name}.json").parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(value, indent=2) + "\n")


def write_plot(name: str, table: pd.DataFrame) -> None:
    """DVC's plots cannot read Parquet."""
    table.to_json(ARTIFACTS / f"{name}.json", orient="records", force_ascii=False, double_precision=5)


def write_losses(name: str, losses: list[float]) -> None:
    write_plot(name, pd.DataFrame({"epoch": range(1, len(losses) + 1), "loss": losses}))


def leave_unused(*outputs: str) -> None:
    """Stand-ins for the outputs of a stage with nothing to do. DVC needs them all, and warns of an empty one."""
    for output in (ARTIFACTS / name for name in outputs):
        if output.suffix == ".parquet":
            pd.DataFrame().to_parquet(output)
        elif output.suffix:
            output.write_text("[]" if output.suffix == ".json" else UNUSED)
        else:
            output.mkdir(exist_ok=True)
            (output / "none").write_text(UNUSED)


def only_good() -> bool:
    """Whether the run has one class. No method is fitted then, and the model says how unusual a photo is."""
    return len(read("classes")) == 1


def as_planned(settings: Settings) -> Settings:
    """With only the encoders that the listed methods read."""
    return settings.model_copy(update={"extra_encoders": tuple(read_json("needs/extra_encoders"))})


def as_measured(settings: Settings) -> Settings:
    """With the range that was found for deep photos."""
    found = read_json("sample_range")
    return settings if found == "auto" else settings.model_copy(update={"sample_range": tuple(found)})


def run(stage: Callable[[Settings], None]) -> None:
    with exit_on_user_error():
        ARTIFACTS.mkdir(exist_ok=True)
        stage(read_settings(Path("params.yaml")))
