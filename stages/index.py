"""List the data's usable images, and why any others were skipped."""

from stages.stage import run, write
from traitshot.config.settings import Settings
from traitshot.data.index import index_data


def index(settings: Settings) -> None:
    found = index_data(settings.data, settings)
    write("images", found.images)
    write("skipped", found.skipped)


if __name__ == "__main__":
    run(index)
