"""Give each label a readable name. Later stages see this table, so a new photo never reaches the LLM."""

from stages.stage import read, read_json, run, write
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError, some
from traitshot.data.splits import labels_in_use
from traitshot.traits.classes import classes_of


def name_classes(settings: Settings) -> None:
    labels, needs_photos = labels_in_use(read("images")), read_json("needs/photos")
    classes = classes_of(labels, settings, needs_photos)
    if needs_photos and (bare := sorted(set(classes["label"]) - set(labels))):
        raise TraitshotError(
            f"A listed method needs photos of every class, and {some(bare)} has none. "
            "Set traits.extra_classes=false, or list only methods that learn from words, such as fusion."
        )
    write("classes", classes)


if __name__ == "__main__":
    run(name_classes)
