"""Embed every text that is known before a photo is seen."""

from stages.stage import ARTIFACTS, as_planned, read, run
from traitshot.config.settings import Settings
from traitshot.traits.preparing import embed_words, write_words


def embed_text(settings: Settings) -> None:
    embeddings = embed_words(read("classes"), read("descriptions"), as_planned(settings))
    write_words(embeddings, ARTIFACTS / "text_embeddings.parquet")


if __name__ == "__main__":
    run(embed_text)
