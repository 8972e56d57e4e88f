"""Where the files outside the package are: `prompts/`, `stages/`, `dvc.yaml` and `params.yaml`."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A wheel carries them inside the package. In a checkout they stand beside `pipeline/`.
BUNDLED = PACKAGE / "bundled"
PROJECT = BUNDLED if BUNDLED.is_dir() else PACKAGE.parents[1]


def prompt_file(name: str) -> Path:
    """A file under `prompts/`: the workspace's own if this runs in one, or else the shipped one."""
    own = Path("prompts", name)
    return own.absolute() if Path("params.yaml").is_file() and own.is_file() else PROJECT / own


@cache
def source_digest() -> str:
    """Changes with any of the package's code, or the constants beside it."""
    return files_digest([*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.json")])


def files_digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
