"""Get each class's properties and entities from an LLM, a file or what ships with traitshot."""

from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.traits.sources.ablation import descriptions_for


def describe(settings: Settings) -> None:
    write("descriptions", descriptions_for(read("classes"), settings))


if __name__ == "__main__":
    run(describe)
