"""From labels to everything that is known in words before a photo is seen. Each call here is also a DVC stage."""

from pathlib import Path

import pandas as pd

from traitshot.config.settings import Settings
from traitshot.encoders.extraction import Extractor
from traitshot.traits.clusters import cluster_properties
from traitshot.traits.entities import select_entities
from traitshot.traits.summary import Traits
from traitshot.traits.texts import TextEmbeddings, embed_descriptions


def prepare_traits(classes: pd.DataFrame, descriptions: pd.DataFrame, settings: Settings) -> Traits:
    embeddings = embed_words(classes, descriptions, settings)
    clusters = cluster_properties(descriptions, embeddings["embedding"], len(classes), settings.traits.clusters)
    entities = select_entities(descriptions, embeddings["embedding"], classes, settings.traits.top_k)
    return Traits(classes, descriptions, embeddings, clusters, entities)


def embed_words(classes: pd.DataFrame, descriptions: pd.DataFrame, settings: Settings) -> dict[str, TextEmbeddings]:
    return {"embedding": embed_descriptions(descriptions, classes, Extractor.of(settings).backbone)}


def write_words(embeddings: dict[str, TextEmbeddings], path: Path) -> None:
    embeddings["embedding"].write(path)


def read_words(path: Path) -> dict[str, TextEmbeddings]:
    return {"embedding": TextEmbeddings.read(path)}
