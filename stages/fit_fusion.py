"""Fit the fusion head."""

from stages.inputs import read_embeddings, read_selection, read_support
from stages.stage import ARTIFACTS, read, run
from traitshot.config import Settings
from traitshot.heads.fusion.head import fusion
from traitshot.traits.summary import class_texts


def fit_fusion(settings: Settings) -> None:
    texts = class_texts(read("classes"), read("descriptions"), read_embeddings(), read("entities"), read_selection())
    fusion(read_support(patches=False), texts, settings.fusion).write(ARTIFACTS / "fusion.safetensors")


if __name__ == "__main__":
    run(fit_fusion)
