"""Split the data's classes into base, validation and test, and list the usable images of each."""

from stages.ecer.files import write_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.methods.ecer.data.benchmark import index_parts
from traitshot.methods.ecer.presets import recipe_of


def index(settings: Settings) -> None:
    for part, (images, classes) in index_parts(settings.ecer, recipe_of(settings.ecer).images_per_class).items():
        write_part(part, "images", images)
        write_part(part, "classes", classes)


if __name__ == "__main__":
    run(index)
