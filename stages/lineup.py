"""Which stage runs which of the listed methods, and where it leaves their heads. Nothing here imports torch."""

from pathlib import Path

from stages.stage import ARTIFACTS
from traitshot.config.settings import Settings
from traitshot.methods.registry import METHODS

ALONE = ("fusion", "bct")
GROUP_BY_STAGE = {"train_mpg": "bct", "tune_cache": "bct"} | {f"fit_{g}": g for g in ("fusion", "baselines", "own")}


def group_of(method: str) -> str:
    """The methods of a group are fitted together, and a change to one refits no other group."""
    return method if method in ALONE else "baselines" if method in METHODS else "own"


def heads_of(group: str) -> str:
    return f"{group}.safetensors" if group in ALONE else group


def head_file(method: str) -> Path:
    place = ARTIFACTS / heads_of(group_of(method))
    return place if method in ALONE else place / f"{method}.safetensors"


def methods_of(stage: str, settings: Settings) -> list[str]:
    """The methods whose code a stage runs."""
    listed = sorted(settings.all_methods)
    if stage in ("plan", "evaluate") or (stage == "sweep" and settings.sweep.shots):
        return listed
    if stage in ("fit_patches", "save_model"):
        return [settings.method]
    return [name for name in listed if group_of(name) == GROUP_BY_STAGE.get(stage)]
