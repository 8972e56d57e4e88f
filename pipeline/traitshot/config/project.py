"""The folder that `teach` writes, as other commands see it: its settings and its tables."""

from pathlib import Path
from typing import Any

from traitshot.config.reading import read_settings

SETTINGS_FILE = "traitshot.yaml"
TABLES = {"data": "labels.csv", "descriptions": "traits.csv", "unlabelled": "pile.csv"}


def project_settings(folder: Path | None) -> dict[str, Any]:
    """The settings that a project's file has, with its tables by absolute paths. Any other path gives none."""
    if not (folder and (folder / SETTINGS_FILE).is_file()):
        return {}
    given = read_settings(folder / SETTINGS_FILE)
    own = given.model_dump(mode="json", exclude_unset=True, exclude={*TABLES})
    return own | tables_in_use(folder.resolve(), given.multi_label)


def tables_in_use(folder: Path, multi_label: bool) -> dict[str, str]:
    """`fit` refuses a table without rows, and a pool where photos have several labels."""
    files = {name: folder / file for name, file in TABLES.items()}
    used = {name: not multi_label if name == "unlabelled" else _has_rows(file) for name, file in files.items()}
    return {name: str(file) for name, file in files.items() if used[name]}


def with_projects(sources: list[Path]) -> tuple[list[Path], dict[str, Any]]:
    """The sources with any table of labels in the place of its project, and the settings of those projects."""
    projects = [project_settings(source) for source in sources]
    tables = [own.pop("data", None) if own else source for source, own in zip(sources, projects, strict=True)]
    return [Path(table) for table in tables if table], {key: value for own in projects for key, value in own.items()}


def _has_rows(file: Path) -> bool:
    return file.is_file() and b"\n" in file.read_bytes().strip()
