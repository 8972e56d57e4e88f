"""List the data's usable images, and why any others were skipped."""

from stages.stage import run, write
from traitshot.config import Settings
from traitshot.data.index import index_data


def index(settings: Settings) -> None:
    images, skipped = index_data(settings.data)
    write("images", images)
    write("skipped", skipped)


if __name__ == "__main__":
    run(index)
