"""Reading the JSON file that describes a saved folder, and refusing one that cannot be trusted."""

from pathlib import Path
from typing import Any

from traitshot.core.errors import TraitshotError
from traitshot.core.parsing import parse_json


def read_manifest(file: Path, newest_version: int) -> dict[str, Any]:
    try:
        manifest = parse_json(file.read_bytes())
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError, OverflowError):
        raise damaged(file) from None
    if version > newest_version:
        raise TraitshotError(
            f"{file.parent} has format version {version}, and this traitshot reads up to {newest_version}. "
            "Upgrade traitshot."
        )
    return manifest


def damaged(path: Path) -> TraitshotError:
    return TraitshotError(f"{path} is damaged or missing. Copy the model again, or make it again.")
