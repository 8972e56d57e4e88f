"""From labels to everything that is known in words before a photo is seen. Each call here is also a DVC stage."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from traitshot.config.settings import Settings
from traitshot.encoders.extraction import Extractor
from traitshot.encoders.inputs import feature_name
from traitshot.traits.bank import bank_texts, kinds_of_photo
from traitshot.traits.clusters import cluster_properties
from traitshot.traits.entities import select_entities
from traitshot.traits.rows import GENERAL, own_traits
from traitshot.traits.sources.builtin import bank_phrases
from traitshot.traits.summary import Traits
from traitshot.traits.texts import TextEmbeddings, embed_descriptions, name_captions


def prepare_traits(classes: pd.DataFrame, descriptions: pd.DataFrame, settings: Settings, bank: bool = True) -> Traits:
    """Without `bank`, general traits are left out, which spares the time to embed and cluster them."""
    if not bank:
        descriptions = descriptions[descriptions["label"] != GENERAL].reset_index(drop=True)
    embeddings = embed_words(classes, descriptions, settings, bank)
    backbone = embeddings.get("embedding")
    clusters = cluster_properties(descriptions, backbone, len(classes), settings.traits)
    entities = select_entities(descriptions, backbone, classes, settings.traits.top_k)
    return Traits(classes, descriptions, embeddings, clusters, entities)


def embed_words(
    classes: pd.DataFrame, descriptions: pd.DataFrame, settings: Settings, bank: bool = True
) -> dict[str, TextEmbeddings]:
    """What each encoder that reads text makes of the words, under the name of its image embedding.

    The first reads everything. The others are slow and gain nothing from the rest, so they read only each
    name's first caption, the traits that belong to a class or that the user wrote, and the bank's kinds of photo.
    """
    general = descriptions[(descriptions["label"] == GENERAL) & ~descriptions["text"].isin(bank_phrases())]
    names = name_captions(classes).drop_duplicates("label")["caption"]
    more = bank_texts(descriptions, classes, settings.traits.per_class) if bank else []
    brief = [*names, *own_traits(descriptions, classes)["text"], *general["text"], *(kinds_of_photo() if more else [])]
    embeddings: dict[str, TextEmbeddings] = {}
    extractor = Extractor.of(settings)
    for own, encoder in zip(extractor.passes, extractor.encoders, strict=True):
        feature = feature_name(own.name, "embedding")
        if encoder.spec.logit_scale and embeddings:
            embeddings[feature] = TextEmbeddings.encode(brief, encoder)
        elif encoder.spec.logit_scale:
            embeddings[feature] = embed_descriptions(descriptions, classes, encoder, more)
    return embeddings


def write_words(embeddings: dict[str, TextEmbeddings], path: Path) -> None:
    """A row per `text` and a column per encoder, which is empty where that encoder has not read the text."""
    texts = sorted({text for own in embeddings.values() for text in own.rows})
    columns = {"text": pa.array(texts, pa.string())}
    for feature, own in embeddings.items():
        vectors = own.vectors.numpy()
        cells = [vectors[own.rows[text]] if text in own.rows else None for text in texts]
        columns[feature] = pa.array(cells, pa.list_(pa.float32()))
    scales = json.dumps({feature: own.logit_scale for feature, own in embeddings.items()})
    pq.write_table(pa.table(columns, metadata={"logit_scales": scales}), path, use_dictionary=False)


def read_words(path: Path) -> dict[str, TextEmbeddings]:
    table, embeddings = pq.read_table(path), {}
    for feature, scale in json.loads(table.schema.metadata[b"logit_scales"]).items():
        own = table.select(["text", feature]).drop_null()
        vectors = torch.tensor(own[feature].combine_chunks().flatten().to_numpy())
        embeddings[feature] = TextEmbeddings(own["text"].to_pylist(), vectors.view(len(own), -1), scale)
    return embeddings
