"""Train PVSA on episodes of the base classes."""

import pandas as pd
from safetensors.torch import load_file

from stages.ecer.files import FOLDER
from stages.ecer.inputs import read_images, read_semantics
from stages.stage import run, write_plot
from traitshot.config.settings import Settings
from traitshot.ecer import finetuning
from traitshot.ecer.folder import write_network
from traitshot.ecer.presets import recipe_of
from traitshot.ecer.team import joined
from traitshot.encoders.runtime import Runtime


def finetune(settings: Settings) -> None:
    own, parts = settings.ecer, ("base", "val")
    with joined(Runtime.of(settings), own.processes) as team:
        sets, semantics = list(map(read_images, parts)), list(map(read_semantics, parts))
        weights = load_file(FOLDER / "backbone.safetensors")
        network, history = finetuning.finetune(weights, sets, semantics, own.clip, recipe_of(own), team, settings.seed)
        if team.leads:
            write_network(network, FOLDER / "model")
            write_plot("ecer/finetuning", pd.DataFrame(history))


if __name__ == "__main__":
    run(finetune)
