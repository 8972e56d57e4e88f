"""Which library a name belongs to."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from traitshot.core.errors import TraitshotError

if TYPE_CHECKING:
    from traitshot.encoders.libraries.pretrained import Pretrained

HUB_ID = re.compile(r"(?!(?i:vit-\w+/\d))[^:]*/[^:]*")  # but not OpenAI's spelling, as in ViT-B/32


def local_folder(name: str) -> Path | None:
    folder = Path(name.removeprefix("local-dir:"))
    return folder if any((folder / config).is_file() for config in ("config.json", "open_clip_config.json")) else None


def load_named(name: str, size: int | None, revision: str | None) -> "Pretrained":
    library, source = _library_of(name)
    if library == "open_clip":
        from traitshot.encoders.libraries.clip import load_clip

        return load_clip(source, size, revision)
    if library == "timm":
        from traitshot.encoders.libraries.timm_models import load_timm

        return load_timm(source, size, revision)
    from traitshot.encoders.libraries.hub import load_hub_model

    return load_hub_model(source, size, revision)


def _library_of(name: str) -> tuple[str, str]:
    """The library and its spelling, of a folder, a repository, an open_clip model or a timm model, in that order."""
    if folder := local_folder(name):
        if (folder / "open_clip_config.json").is_file():
            return "open_clip", f"local-dir:{folder}"
        is_timm = b'"architecture"' in (folder / "config.json").read_bytes()  # transformers has "architectures"
        return ("timm", f"local-dir:{folder}") if is_timm else ("transformers", str(folder))
    if HUB_ID.fullmatch(name):
        return ("timm", f"hf-hub:{name}") if name.startswith("timm/") else ("transformers", name)
    from traitshot.encoders.libraries import clip, timm_models

    if not clip.has_weights(name) and (repository := timm_models.repository_of(name)):  # open_clip lists some without
        return "timm", f"hf-hub:{repository}"
    if name.startswith(clip.SCHEMES) or clip.architecture_of(name):
        return "open_clip", name
    raise TraitshotError(
        f"There is no encoder {name!r} in open_clip or timm, and no such folder. "
        "Try ViT-B-32, ViT-B-16-SigLIP2 or facebook/dinov2-small."
    )
