"""Which stage runs which of the listed methods, and where it leaves their heads. Nothing here imports torch."""

from pathlib import Path

from stages.stage import ARTIFACTS
from traitshot.config.settings import Settings
from traitshot.methods.registry import METHODS

WITH_OWN_STAGES = {"fit_fusion": "fusion", "train_mpg": "bct", "tune_cache": "bct"}


def methods_of(stage: str, settings: Settings) -> list[str]:
    """The methods whose code a stage runs. One that is left with none ends before it imports torch."""
    listed = sorted(settings.all_methods)
    if stage in WITH_OWN_STAGES:
        return [name for name in listed if name == WITH_OWN_STAGES[stage]]
    return {
        "plan": listed,
        "fit_baselines": [name for name in listed if name in METHODS and name not in WITH_OWN_STAGES.values()],
        "fit_own": [name for name in listed if name not in METHODS],
        "fit_unlabelled": [settings.method] if settings.unlabelled else [],
        "save_model": [settings.method],
        "evaluate": listed,
    }.get(stage, [])


def head_file(method: str) -> Path:
    folder = "" if method in WITH_OWN_STAGES.values() else "baselines" if method in METHODS else "own"
    return ARTIFACTS / folder / f"{method}.safetensors"
