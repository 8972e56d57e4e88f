"""Give each base image a caption."""

from stages.ecer.files import read_part, write_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.methods.ecer.data.captions import caption_images


def caption(settings: Settings) -> None:
    images, classes, entities = (read_part("base", name) for name in ("images", "classes", "entities"))
    read = DataReader(settings.ecer.data)
    write_part("base", "captions", caption_images(images, classes, entities, read, settings))


if __name__ == "__main__":
    run(caption)
