"""The phrases that a class may choose from: its own, or the general ones that suit its kind of photo."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.text import folded
from traitshot.data.support import Support
from traitshot.traits.rows import GENERAL, PROPERTY, Row, own_traits
from traitshot.traits.scoring import Embeddings, class_scores
from traitshot.traits.sources.builtin import BANK, bank_sections
from traitshot.traits.texts import TextEmbeddings

LIKELY_KIND = 0.3  # of the likeliest kind's probability
PLAUSIBLE_SHARE = 0.4  # of a section's phrases


class Offer(NamedTuple):
    """`phrases` has a `text` and a `source`. The rest are (classes, phrases).

    `weights` is the user's, and 0 where the class may not have the phrase. `own` marks those written for it.
    """

    phrases: pd.DataFrame
    weights: Tensor
    own: Tensor
    pinned: Tensor
    scores: Tensor


def bank_texts(descriptions: pd.DataFrame) -> list[str]:
    """What `offer` needs embedded beside the descriptions."""
    general = set(_general_traits(descriptions)["text"])
    kinds = [kind for section in bank_sections() for kind in section.kinds]
    return [*general, *(kinds if general & _for_some_kinds() else [])]


def offer(
    descriptions: pd.DataFrame, embeddings: Embeddings, support: Support, classes: pd.DataFrame, looks: bool = False
) -> Offer:
    """With `looks`, described classes too are offered the general traits that suit every photo, such as colours."""
    own, general = own_traits(descriptions, classes), _general_traits(descriptions)
    own = own[own["kind"] == PROPERTY]
    described = torch.tensor(classes["label"].isin(own["label"]).to_numpy())[:, None]
    suits = _suitable(general["text"].tolist(), embeddings, support)
    suits &= ~described | torch.tensor(~general["text"].isin(_for_some_kinds()).to_numpy()) & looks
    general, suits = general[suits.any(0).numpy()], suits[:, suits.any(0)]

    phrases = pd.concat([own, general])[["text", "source"]].drop_duplicates("text", ignore_index=True)
    texts = pd.Index(phrases["text"])
    weights = torch.zeros(len(classes), len(texts))
    weights[:, texts.get_indexer(pd.Index(general["text"]))] = suits * torch.tensor(general["weight"].tolist())
    spellings = texts.map(folded)
    for label, text in descriptions.loc[descriptions["weight"] == 0, ["label", "text"]].itertuples(index=False):
        weights[
            (classes["label"] == label).to_numpy().nonzero()[0][:, None], (spellings == folded(text)).nonzero()[0]
        ] = 0
    written, pinned = torch.zeros(2, *weights.shape, dtype=torch.bool)
    cells = own["owner"].tolist(), texts.get_indexer(pd.Index(own["text"])).tolist()
    weights[cells], written[cells] = torch.tensor(own["weight"].tolist()), True
    pinned[cells] = torch.tensor(own["pinned"].tolist(), dtype=torch.bool)
    return Offer(phrases, weights, written, pinned, class_scores(texts, embeddings, support, classes))


def bank_traits(
    descriptions: pd.DataFrame, embeddings: Embeddings, support: Support, classes: pd.DataFrame, count: int
) -> pd.DataFrame:
    """Rows, with a `score`, that give each class without properties the best general traits that it shows."""
    offered = offer(descriptions, embeddings, support, classes)
    scores = offered.scores * (offered.weights > 0) * ~offered.own
    best = scores.topk(min(count, scores.shape[1]))
    texts, sources = offered.phrases["text"].tolist(), offered.phrases["source"].tolist()
    rows = [
        (*Row(label, PROPERTY, texts[column], sources[column]), round(score, 3))
        for label, columns, values in zip(classes["label"], best.indices.tolist(), best.values.tolist(), strict=True)
        for column, score in zip(columns, values, strict=True)
        if score > 0
    ]
    return pd.DataFrame(rows, columns=[*Row._fields, "score"])


def _general_traits(descriptions: pd.DataFrame) -> pd.DataFrame:
    """The table's or, if it has none, the part of the bank that suits every photo."""
    general = descriptions[descriptions["label"] == GENERAL]
    if general["weight"].any():
        return general[general["weight"] > 0]
    banned = set(general["text"].map(folded))
    looks = (phrase for section in bank_sections() if not section.kinds for phrase in section.phrases)
    return pd.DataFrame(
        [Row(GENERAL, PROPERTY, phrase, BANK) for phrase in looks if folded(phrase) not in banned],
        columns=list(Row._fields),
    )


def _for_some_kinds() -> set[str]:
    return {phrase for section in bank_sections() if section.kinds for phrase in section.phrases}


def _suitable(texts: list[str], embeddings: Embeddings, support: Support) -> Tensor:
    """(classes, texts). A phrase of the bank must be for the class's kind of photo, and likely within its section.

    A standardised score alone would call the least grey of some grey photos red.
    """
    suits = torch.ones(support.classes, len(texts), dtype=torch.bool)
    if not embeddings:
        return ~suits
    feature, reader = next(iter(embeddings.items()))
    means, columns = support.class_means(support.features[feature][:, 0]), {text: at for at, text in enumerate(texts)}
    for section, likely in zip(bank_sections(), _likely_sections(means, reader).T, strict=True):
        if present := [phrase for phrase in section.phrases if phrase in columns]:
            ranks = (means @ reader.of_any(present).T).argsort(dim=1, descending=True, stable=True).argsort(1)
            plausible = ranks < PLAUSIBLE_SHARE * len(section.phrases)
            suits[:, [columns[phrase] for phrase in present]] = plausible & likely[:, None]
    return suits


def _likely_sections(means: Tensor, reader: TextEmbeddings) -> Tensor:
    """(classes, sections), by zero-shot classification. The kinds that the other classes have count as a prior."""
    special = torch.tensor([bool(section.kinds) for section in bank_sections()])
    cosines = [(means @ reader.of_any(section.kinds).T).amax(1) for section in bank_sections() if section.kinds]
    chances = (reader.logit_scale * torch.stack(cosines, 1)).softmax(1)
    chances = chances * chances.mean(0)
    likely = torch.ones(len(means), len(special), dtype=torch.bool)
    likely[:, special] = chances >= LIKELY_KIND * chances.amax(1, keepdim=True)
    return likely
