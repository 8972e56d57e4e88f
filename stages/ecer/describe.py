"""Get each class's entities from an LLM, a file or what ships with traitshot."""

from stages.ecer.files import PARTS, read_part, write_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.traits.rows import ENTITY
from traitshot.traits.sources import describe as sources


def describe(settings: Settings) -> None:
    for part in PARTS:
        classes = read_part(part, "classes")
        table = sources.describe(classes, file=settings.ecer.descriptions, llm=settings.llm, domain=None)
        write_part(part, "descriptions", table[(table["kind"] == ENTITY) & table["label"].isin(classes["label"])])


if __name__ == "__main__":
    run(describe)
