"""Fit the fusion head."""

from stages.inputs import read_class_texts, read_support
from stages.stage import ARTIFACTS, run
from traitshot.config.settings import Settings
from traitshot.methods.fusion.head import fusion


def fit_fusion(settings: Settings) -> None:
    texts = read_class_texts()
    fusion(read_support(patches=False), texts, settings.fusion).write(ARTIFACTS / "fusion.safetensors")


if __name__ == "__main__":
    run(fit_fusion)
