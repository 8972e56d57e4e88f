"""Embed the captions."""

from safetensors.torch import save_file

from stages.ecer.files import file_of, read_part
from stages.stage import run
from traitshot.config.settings import Settings
from traitshot.methods.ecer.data import semantics


def embed_captions(settings: Settings) -> None:
    embedded = semantics.embed_captions(read_part("base", "captions")["caption"], semantics.clip_of(settings))
    save_file(embedded, file_of("base", "captions.safetensors"))


if __name__ == "__main__":
    run(embed_captions)
