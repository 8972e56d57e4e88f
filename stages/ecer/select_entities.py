"""Embed each class's name and entities, and keep the entities nearest to the name."""

from safetensors.torch import save_file

from stages.ecer.files import PARTS, file_of, read_part, write_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.methods.ecer.data.semantics import clip_of, embed_classes


def select_entities(settings: Settings) -> None:
    for part in PARTS:
        classes, descriptions = read_part(part, "classes"), read_part(part, "descriptions")
        entities, semantics = embed_classes(classes, descriptions, clip_of(settings), settings.ecer.top_k)
        write_part(part, "entities", entities)
        save_file({"semantics": semantics}, file_of(part, "semantics.safetensors"))


if __name__ == "__main__":
    run(select_entities)
