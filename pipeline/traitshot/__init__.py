"""A classifier from a few photos per class and visual traits described by an LLM."""

import os
from typing import TYPE_CHECKING, Any

from traitshot.core.errors import TraitshotError

if TYPE_CHECKING:
    from traitshot.classifier import FewShotClassifier

__all__ = ["FewShotClassifier", "TraitshotError"]

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # transformers would send a model's name to a service


def __getattr__(name: str) -> Any:
    """Import torch only when the classifier is asked for, so that help and light stages start at once."""
    if name == "FewShotClassifier":
        from traitshot.classifier import FewShotClassifier

        return FewShotClassifier
    raise AttributeError(f"module 'traitshot' has no attribute {name!r}")
