"""Give each label a readable name. Later stages see this table, so a new photo never reaches the LLM."""

import pandas as pd

from stages.stage import read, read_json, run, write
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.data.classes import readable
from traitshot.data.splits import labels_in_use, lone_label
from traitshot.traits.classes import classes_of


def name_classes(settings: Settings) -> None:
    images, needs_photos = read("images"), read_json("needs/photos")
    if (good := lone_label(images)) and not settings.descriptions:
        return write("classes", pd.DataFrame({"label": [good], "name": readable(good), "dataset": ""}))
    labels = [good] if good else list(labels_in_use(images))
    classes = classes_of(labels, settings, needs_photos)
    if needs_photos and (bare := sorted(set(classes["label"]) - set(labels))):
        raise TraitshotError(
            f"A listed method needs photos of every class, and {some(bare)} has none. "
            "Set traits.extra_classes=false, or list only methods that learn from words, such as fusion."
        )
    return write("classes", classes)


if __name__ == "__main__":
    run(name_classes)
