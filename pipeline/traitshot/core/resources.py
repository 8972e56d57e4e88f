"""Where the files outside the package are: `prompts/`, `stages/`, `dvc.yaml` and `params.yaml`."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A wheel carries them inside the package. In a checkout or a workspace they stand beside `pipeline/`.
BUNDLED = PACKAGE / "bundled"
PROJECT = BUNDLED if BUNDLED.is_dir() else PACKAGE.parents[1]
PROMPTS = PROJECT / "prompts"


@cache
def source_digest() -> str:
    """Changes with any of the package's code."""
    return files_digest(PACKAGE.rglob("*.py"))


def files_digest(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
