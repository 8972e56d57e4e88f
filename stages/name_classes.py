"""Give each label a readable name. Later stages see this table, so a new photo never reaches the LLM."""

from stages.stage import read, read_json, run, write
from traitshot.config.settings import Settings
from traitshot.data.splits import labels_in_use
from traitshot.traits.classes import classes_of


def name_classes(settings: Settings) -> None:
    write("classes", classes_of(labels_in_use(read("images")), settings, read_json("needs/photos")))


if __name__ == "__main__":
    run(name_classes)
