"""The classes in words: their entities, and the embeddings that PVSA starts from."""

from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import some
from traitshot.encoders.encoder import Encoder, backbone_of
from traitshot.traits.entities import select_entities
from traitshot.traits.texts import TextEmbeddings, embed_descriptions, name_vectors


def clip_of(settings: Settings) -> Encoder:
    return backbone_of(settings.model_copy(update={"backbone": settings.ecer.clip}))


def embed_classes(
    classes: pd.DataFrame, descriptions: pd.DataFrame, clip: Encoder, top_k: int
) -> tuple[pd.DataFrame, Tensor]:
    """The table of ranked entities, and each class's name and top K of them as (classes, branches, dim)."""
    embeddings = embed_descriptions(descriptions, classes, clip)
    if descriptions.empty:
        entities = pd.DataFrame(columns=["label", "rank", "text", "cosine", "selected", "source", "caption"])
    else:
        entities = select_entities(descriptions, embeddings, classes, top_k)
    if bare := sorted(set(classes["label"]) - set(entities["label"])):
        logger.info(
            f"Only the name is used for {some(bare, 3)}. Set llm.model or ecer.descriptions to give them entities."
        )
    return entities, stack_semantics(name_vectors(classes, embeddings), entity_vectors(classes, entities, embeddings))


def entity_vectors(classes: pd.DataFrame, entities: pd.DataFrame, embeddings: TextEmbeddings) -> list[Tensor]:
    """For each class, its selected entities as (entities, dim), best first."""
    selected = entities[entities["selected"].astype(bool)]
    return [embeddings.of(selected.loc[selected["label"] == label, "caption"]) for label in classes["label"]]


def stack_semantics(names: Tensor, entities: Sequence[Tensor]) -> Tensor:
    """Each class's name and then its entities, as (classes, branches, dim). Zeros fill up the shorter lists."""
    branches = [torch.cat([name[None], own.view(-1, len(name))]) for name, own in zip(names, entities, strict=True)]
    return pad_sequence(branches, batch_first=True).float()


def embed_captions(captions: pd.Series, clip: Encoder) -> dict[str, Tensor]:
    """`vectors` for the distinct captions, and each image's place among them as `rows`."""
    embeddings = TextEmbeddings.encode(captions, clip)
    return {"vectors": embeddings.vectors, "rows": torch.tensor([embeddings.rows[text] for text in captions])}
