"""Train the backbone on the base classes and their captions. Frozen CLIP needs none, and leaves an empty file."""

import pandas as pd
from safetensors.torch import load_file, save_file

from stages.ecer.files import FOLDER, file_of
from stages.ecer.inputs import read_images
from stages.stage import run, write_plot
from traitshot.config.settings import Settings
from traitshot.core.tensors import snapshot
from traitshot.encoders.runtime import Runtime
from traitshot.methods.ecer.presets import recipe_of
from traitshot.methods.ecer.training import pretraining
from traitshot.training.checkpoint import History
from traitshot.training.process_group import joined


def pretrain(settings: Settings) -> None:
    recipe, weights = recipe_of(settings.ecer), {}
    history: History = []
    with joined(Runtime.of(settings), settings.ecer.processes) as group:
        if not recipe.network.frozen:
            captions = pretraining.Captions(**load_file(file_of("base", "captions.safetensors")))
            base, val = read_images("base"), read_images("val")
            backbone, history = pretraining.pretrain(base, captions, val, recipe, group, settings.seed)
            weights = snapshot(backbone.state_dict())
        if group.is_main_process:
            save_file(weights, FOLDER / "backbone.safetensors")
            write_plot("ecer/pretraining", pd.DataFrame(history))


if __name__ == "__main__":
    run(pretrain)
