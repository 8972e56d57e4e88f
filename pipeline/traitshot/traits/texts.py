"""The sentences that the text encoder reads, and their embeddings."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor
from torch.nn import functional as F

from traitshot.data.catalog import templates_for
from traitshot.encoders.encoder import Encoder
from traitshot.encoders.text_embedding import embed_texts


class TextEmbeddings:
    """Unit vectors, looked up by their text. `logit_scale` is their encoder's factor from cosines to logits."""

    def __init__(self, texts: Sequence[str], vectors: Tensor, logit_scale: float = 100.0) -> None:
        self.rows = {text: row for row, text in enumerate(texts)}
        self.vectors, self.logit_scale = vectors, logit_scale

    @classmethod
    def encode(cls, texts: Iterable[str], encoder: Encoder) -> "TextEmbeddings":
        distinct = sorted(set(texts))
        vectors = embed_texts(encoder, distinct)
        assert encoder.spec.logit_scale
        return cls(distinct, vectors, encoder.spec.logit_scale)

    @classmethod
    def read(cls, path: Path) -> "TextEmbeddings":
        table = pq.read_table(path)
        vectors = torch.tensor(table["embedding"].combine_chunks().flatten().to_numpy())
        return cls(table["text"].to_pylist(), vectors.view(len(table), -1))

    def write(self, path: Path) -> None:
        vectors = pa.FixedSizeListArray.from_arrays(self.vectors.flatten().numpy(), self.vectors.shape[1])
        pq.write_table(pa.table({"text": list(self.rows), "embedding": vectors}), path, use_dictionary=False)

    def of(self, texts: Iterable[str]) -> Tensor:
        return self.vectors[[self.rows[text] for text in texts]]

    def of_any(self, texts: Iterable[str]) -> Tensor:
        """With zeros for the texts that this encoder has not read."""
        rows = torch.tensor([self.rows.get(text, -1) for text in texts], dtype=torch.long)
        return self.vectors[rows] * (rows >= 0)[:, None]

    def by_class(self, table: pd.DataFrame, labels: Iterable[str]) -> Tensor:
        """The mean direction of each label's `caption` rows, as (labels, dim). A label with none gets zeros."""
        index = pd.Index(list(labels))
        sums = torch.zeros(len(index), self.vectors.shape[1])
        sums.index_add_(0, torch.tensor(index.get_indexer(pd.Index(table["label"]))), self.of_any(table["caption"]))
        return F.normalize(sums, dim=-1)


def name_captions(classes: pd.DataFrame) -> pd.DataFrame:
    """Each class's name in each of the data set's templates: `label`, `caption`."""
    templates = templates_for(classes["dataset"].iloc[0])
    rows = [
        (label, template.format(name))
        for label, name in zip(classes["label"], classes["name"], strict=True)
        for template in templates
    ]
    return pd.DataFrame(rows, columns=["label", "caption"])


def name_vectors(classes: pd.DataFrame, embeddings: TextEmbeddings) -> Tensor:
    """The zero-shot classifier: each name's mean over the templates, as (classes, dim)."""
    return embeddings.by_class(name_captions(classes), classes["label"])


def with_captions(traits: pd.DataFrame, classes: pd.DataFrame) -> pd.DataFrame:
    """The rows that belong to a class, each with a `caption` that extends its `text` with the class name."""
    opening = name_captions(classes).drop_duplicates("label").set_index("label")["caption"]
    own = traits[traits["label"].isin(classes["label"])]
    captions = [_extend(opening[label], text) for label, text in zip(own["label"], own["text"], strict=True)]
    return own.assign(caption=pd.array(captions, dtype=str))


def entity_anchor(name: str) -> str:
    """What ECER-FSL compares a class's entities with, whatever the data set's own template is."""
    return f"a photo of a {name}"


def embed_descriptions(
    descriptions: pd.DataFrame, classes: pd.DataFrame, backbone: Encoder, more: Iterable[str] = ()
) -> TextEmbeddings:
    """Every text that is known before a photo is seen: names, traits, and each class's traits with its name."""
    texts = [
        *more,
        *name_captions(classes)["caption"],
        *map(entity_anchor, classes["name"]),
        *descriptions["text"],
        *with_captions(descriptions, classes)["caption"],
    ]
    return TextEmbeddings.encode(texts, backbone)


def _extend(opening: str, trait: str) -> str:
    if not trait or trait.endswith((".", "!", "?")):
        return f"{opening} {trait}".strip()
    return f"{opening.removesuffix('.')}, with {trait}."
