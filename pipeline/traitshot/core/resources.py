"""Where the files outside the package are: `prompts/`, `stages/`, `dvc.yaml` and `params.yaml`."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]

# A wheel carries them inside the package. In a checkout or a workspace they stand beside `pipeline/`.
BUNDLED = PACKAGE / "bundled"
PROJECT = BUNDLED if BUNDLED.is_dir() else PACKAGE.parents[1]
PROMPTS = PROJECT / "prompts"
