"""Turn the images into what training reads: small squares of pixels, or frozen CLIP's features."""

from stages.ecer.files import PARTS, file_of, read_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.ecer.benchmark import data_of
from traitshot.ecer.frozen_clip import clip_features
from traitshot.ecer.pixels import load_pixels
from traitshot.ecer.presets import recipe_of
from traitshot.ecer.semantics import clip_of
from traitshot.encoders.shards import write_shards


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
