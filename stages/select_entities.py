"""Keep the entities nearest to each class's name."""

from stages.inputs import read_embeddings
from stages.stage import read, run, write
from traitshot.config.settings import Settings
from traitshot.traits import entities


def select_entities(settings: Settings) -> None:
    embeddings, top_k = read_embeddings(), settings.traits.top_k
    write("entities", entities.select_entities(read("descriptions"), embeddings, read("classes"), top_k))


if __name__ == "__main__":
    run(select_entities)
