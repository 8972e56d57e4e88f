"""Fit the baselines on the same features and shots."""

from stages.inputs import read_class_texts, read_support
from stages.stage import ARTIFACTS, run
from traitshot.config.settings import Settings
from traitshot.methods.baselines import BASELINES


def fit_baselines(settings: Settings) -> None:
    texts = read_class_texts()
    support, folder = read_support(patches=False), ARTIFACTS / "baselines"
    folder.mkdir(exist_ok=True)
    for name in settings.baselines:
        BASELINES[name].fit(support, texts).write(folder / f"{name}.safetensors")


if __name__ == "__main__":
    run(fit_baselines)
