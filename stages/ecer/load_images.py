"""Turn the images into what training reads: small squares of pixels, or frozen CLIP's features."""

from stages.ecer.files import PARTS, file_of, read_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.shards import write_shards
from traitshot.methods.ecer.data.benchmark import data_of
from traitshot.methods.ecer.data.frozen_clip import clip_features
from traitshot.methods.ecer.data.pixels import load_pixels
from traitshot.methods.ecer.data.semantics import clip_of
from traitshot.methods.ecer.presets import recipe_of


def load_images(settings: Settings) -> None:
    network = recipe_of(settings.ecer).network
    for part in PARTS:
        paths, read = read_part(part, "images")["path"].tolist(), DataReader(data_of(part, settings.ecer))
        if network.frozen:
            write_shards(clip_features(paths, read, clip_of(settings), network.grid), file_of(part, "inputs"))
        else:
            write_shards(load_pixels(paths, read, network.size), file_of(part, "inputs"))


if __name__ == "__main__":
    run(load_images)
