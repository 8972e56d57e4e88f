"""List the data's usable images, and why any others were skipped."""

from stages.stage import run, write, write_json
from traitshot.config.settings import Settings
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.sample_range import with_sample_range


def index(settings: Settings) -> None:
    found = index_data(settings.data, settings)
    write("images", found.images)
    write("marks", found.marks)
    write("skipped", found.skipped)
    write_json("sample_range", with_sample_range(settings, found.images, DataReader(settings.data)).sample_range)


if __name__ == "__main__":
    run(index)
