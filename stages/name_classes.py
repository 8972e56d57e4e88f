"""Give each label a readable name. Later stages see this table, so a new photo never reaches the LLM."""

from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.data.classes import class_table
from traitshot.data.splits import labels_in_use


def name_classes(settings: Settings) -> None:
    write("classes", class_table(labels_in_use(read("images")), settings.class_names))


if __name__ == "__main__":
    run(name_classes)
