"""Embed the class names and the descriptions."""

from stages.stage import ARTIFACTS, read, run
from traitshot.config.settings import Settings
from traitshot.encoders.encoder import backbone_of
from traitshot.traits.texts import embed_descriptions


def embed_text(settings: Settings) -> None:
    embeddings = embed_descriptions(read("descriptions"), read("classes"), backbone_of(settings))
    embeddings.write(ARTIFACTS / "text_embeddings.parquet")


if __name__ == "__main__":
    run(embed_text)
