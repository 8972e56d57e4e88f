"""Get each class's entities from an LLM, a file or what ships with traitshot."""

from stages.ecer.files import PARTS, read_part, write_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.methods.ecer.data.entities import entities_of


def describe(settings: Settings) -> None:
    for part in PARTS:
        write_part(part, "descriptions", entities_of(read_part(part, "classes"), settings))


if __name__ == "__main__":
    run(describe)
