"""Train PVSA on episodes of the base classes."""

import pandas as pd
from safetensors.torch import load_file

from stages.ecer.files import FOLDER
from stages.ecer.inputs import read_images, read_semantics
from stages.stage import run, write_plot
from traitshot.config.settings import Settings
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.network.folder import write_network
from traitshot.methods.ecer.presets import recipe_of
from traitshot.methods.ecer.training import finetuning
from traitshot.training.process_group import joined


def finetune(settings: Settings) -> None:
    own, parts = settings.ecer, ("base", "val")
    with joined(Runtime.of(settings), own.processes) as group:
        sets, semantics = list(map(read_images, parts)), list(map(read_semantics, parts))
        weights = load_file(FOLDER / "backbone.safetensors")
        network, history = finetuning.finetune(weights, sets, semantics, own.clip, recipe_of(own), group, settings.seed)
        if group.is_main_process:
            write_network(network, FOLDER / "model")
            write_plot("ecer/finetuning", pd.DataFrame(history))


if __name__ == "__main__":
    run(finetune)
