"""The folder that `teach` writes, as other commands see it: settings that name its tables."""

from pathlib import Path
from typing import Any

from traitshot.config.reading import read_settings

SETTINGS_FILE = "traitshot.yaml"
TABLES = {"data": "labels.csv", "descriptions": "traits.csv", "unlabelled": "pile.csv"}


def project_settings(folder: Path | None) -> dict[str, Any]:
    """The settings that a project's file has, with its tables by absolute paths. Any other path gives none."""
    if not (folder and (folder / SETTINGS_FILE).is_file()):
        return {}
    given = read_settings(folder / SETTINGS_FILE).model_dump(mode="json", exclude_unset=True)
    return given | {name: str(folder.resolve() / given[name]) for name in TABLES if given.get(name)}


def with_projects(sources: list[Path]) -> tuple[list[Path], dict[str, Any]]:
    """The sources with each project's table of labels in its place, and the settings of those projects."""
    projects = [project_settings(source) for source in sources]
    tables = [Path(own.pop("data", source)) for source, own in zip(sources, projects, strict=True)]
    return tables, {key: value for own in projects for key, value in own.items()}
