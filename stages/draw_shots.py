"""Draw the support set. Under one seed, fewer shots are a subset of more."""

from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.data.splits import support_set


def draw_shots(settings: Settings) -> None:
    photos, marks = support_set(read("images"), settings.shots, settings.seed), read("marks")
    write("support", photos)
    write("support_marks", marks[marks["path"].isin(photos["path"])])


if __name__ == "__main__":
    run(draw_shots)
