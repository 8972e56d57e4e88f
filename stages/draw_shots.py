"""Draw the support set. Under one seed, fewer shots are a subset of more."""

from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.data.splits import lone_label, support_set


def draw_shots(settings: Settings) -> None:
    images, marks = read("images"), read("marks")
    tests_apart = bool(lone_label(images)) and (images["split"] == "test").any()  # they may be of other classes
    photos = support_set(images, settings.shots, settings.seed, hold_out=not tests_apart)
    write("support", photos)
    write("support_marks", marks[marks["path"].isin(photos["path"])])


if __name__ == "__main__":
    run(draw_shots)
