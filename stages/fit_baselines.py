"""Fit the baselines on the same features and shots."""

from stages.inputs import read_embeddings, read_selection, read_support
from stages.stage import ARTIFACTS, read, run
from traitshot.config import Settings
from traitshot.heads.baselines import BASELINES
from traitshot.traits.summary import class_texts


def fit_baselines(settings: Settings) -> None:
    texts = class_texts(read("classes"), read("descriptions"), read_embeddings(), read("entities"), read_selection())
    support, folder = read_support(patches=False), ARTIFACTS / "baselines"
    folder.mkdir(exist_ok=True)
    for name in settings.baselines:
        BASELINES[name].fit(support, texts).write(folder / f"{name}.safetensors")


if __name__ == "__main__":
    run(fit_baselines)
