"""The arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

if TYPE_CHECKING:
    from traitshot.config.settings import Settings
    from traitshot.encoders.runtime import Runtime

Data = Annotated[Path, Argument(help="A folder per class, split folders, a table of path and label, or Parquet.")]
ModelFolder = Annotated[Path, Argument(help="A folder that `fit` wrote, or a pipeline's artifacts/model.")]
Photos = Annotated[list[Path], Argument(help="Images, or folders to search for images.")]
TableOutput = Annotated[
    Path | None, Option("-o", "--output", help="A .csv, .tsv, .parquet or .jsonl file. Default: CSV to stdout.")
]
Backbone = Annotated[str | None, Option(help="ViT-B-32 (default), or any open_clip, timm or transformers model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Executor = Annotated[str, Option(help="local, or ray to encode the photos on Ray Data.")]
Assignments = Annotated[
    list[str] | None, Option("-S", "--set", metavar="KEY=VALUE", help="Any setting of params.yaml. Repeatable.")
]
Force = Annotated[bool, Option("--force", help="Replace the output even if it may hold your own work.")]
Exclude = Annotated[list[str] | None, Option(metavar="GLOB", help="Leave out the files that match. Repeatable.")]
PathColumn = Annotated[str | None, Option(metavar="HEADER", help="A table's column of photos.")]
GroupColumn = Annotated[str | None, Option(metavar="HEADER", help="A table's column that joins related photos.")]
Pattern = Annotated[str | None, Option(help="What each part of a path means, as in '{split}/{label}/**'.")]
READING = {
    "pattern": Pattern,
    "path_column": PathColumn,
    "label_column": Annotated[str | None, Option(metavar="HEADER", help="A table's column of labels.")],
    "group_column": GroupColumn,
    "multi_label": Annotated[bool | None, Option("--multi-label", help="A photo may have several labels.")],
    "layout": Annotated[str | None, Option(help="How the data is read. Default: recognise it, as `check` shows.")],
    "exclude": Exclude,
}


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options. It gets their values together, as its keyword argument `reading`."""

    @wraps(command)
    def with_options(**given: Any) -> None:
        reading = {name: given.pop(name) for name in READING}
        command(**given, reading=reading)

    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "reading"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in READING.items()
    ]
    with_options.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return with_options


def settings_from(options: dict[str, Any], assignments: list[str] | None) -> "Settings":
    from traitshot.config.reading import make_settings, parse_assignments
    from traitshot.methods.registry import require_methods

    given = {key: value for key, value in options.items() if value is not None}
    settings = make_settings(given, parse_assignments(assignments or []))
    require_methods(*settings.all_methods)
    return settings


def runtime_from(device: str, executor: str) -> "Runtime":
    from traitshot.encoders.runtime import Runtime

    return Runtime.of(settings_from({"device": device, "executor": executor}, None))
