"""List the data's usable images, and why any others were skipped."""

from pathlib import Path

from stages.stage import run, write
from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import some
from traitshot.data.index import index_data
from traitshot.data.layouts.entry import root_of


def index(settings: Settings) -> None:
    images, skipped = index_data(settings.data)
    root = root_of(settings.data)
    folders = {parent for path in images["path"] for parent in Path(path).parents[:-1]}
    if links := sorted(folder for folder in folders if (root / folder).is_symlink()):
        logger.info(
            f"DVC does not watch linked folders. After a change in {some(links)}, run `dvc repro --force index`."
        )
    write("images", images)
    write("skipped", skipped)


if __name__ == "__main__":
    run(index)
