"""Turn the images into what training reads: small squares of pixels, or frozen CLIP's features."""

from stages.ecer.files import PARTS, file_of, read_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.encoders.shards import write_shards
from traitshot.methods.ecer.data.benchmark import data_of
from traitshot.methods.ecer.data.loading import image_loader


def load_images(settings: Settings) -> None:
    load = image_loader(settings)
    for part in PARTS:
        paths, read = read_part(part, "images")["path"].tolist(), DataReader(data_of(part, settings.ecer))
        write_shards(load(paths, read), file_of(part, "inputs"))


if __name__ == "__main__":
    run(load_images)
