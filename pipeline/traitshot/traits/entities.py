"""The entities that stay after ECER-FSL's filter against hallucination."""

import pandas as pd
import torch

from traitshot.traits.texts import TextEmbeddings, entity_anchor, with_captions


def select_entities(
    descriptions: pd.DataFrame, embeddings: TextEmbeddings | None, classes: pd.DataFrame, top_k: int
) -> pd.DataFrame:
    """Every entity, ranked by its cosine with the class name (ECER-FSL Eq. 5). The top K are `selected`.

    A backbone that reads no text has no embeddings, and ranks none.
    """
    if embeddings is None:
        descriptions, embeddings = descriptions[:0], TextEmbeddings([], torch.empty(0, 1))
    entities = with_captions(descriptions[descriptions["kind"] == "entity"], classes)
    anchors = map(entity_anchor, entities["label"].map(classes.set_index("label")["name"]))
    cosines = (embeddings.of(entities["text"]) * embeddings.of(anchors)).sum(1)
    table = entities.assign(cosine=cosines.double().numpy().round(4))
    table = table.sort_values(["label", "cosine", "text"], ascending=[True, False, True], ignore_index=True)
    rank = table.groupby("label").cumcount() + 1
    table = table.assign(rank=rank, selected=rank <= top_k)
    return table[["label", "rank", "text", "cosine", "selected", "source", "caption"]]
