"""The phrases that a class may choose from: its own, or the general ones that suit its kind of photo."""

from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from traitshot.core.text import folded
from traitshot.data.support import Support
from traitshot.traits.rows import GENERAL, PROPERTY, Row, own_traits
from traitshot.traits.scoring import Embeddings, class_scores
from traitshot.traits.sources.builtin import bank_rows, bank_sections
from traitshot.traits.sources.describe import table_of
from traitshot.traits.texts import TextEmbeddings

LIKELY_KIND = 0.3  # of the likeliest kind's probability
KIND_GAP, ANY_KIND_GAP = 4.0, 2.0  # in logits, behind the likeliest phrase of the section
SEEN_AMONG = 20  # a photo shows the phrases that the backbone ranks this high in the whole bank
FEWEST_PHOTOS, BY_CHANCE, LOWEST_SCORE = 4, 0.005, 0.2


class Offer(NamedTuple):
    """`phrases` has a `text` and a `source`. The rest are (classes, phrases).

    `weights` is the user's, and 0 where the class may not have the phrase. `own` marks those written for it.
    """

    phrases: pd.DataFrame
    weights: Tensor
    own: Tensor
    pinned: Tensor


def bank_texts(descriptions: pd.DataFrame, classes: pd.DataFrame, enough: int) -> list[str]:
    """What `offer` needs embedded beside the descriptions."""
    if (_own_properties(descriptions, classes)[1] >= enough).all():
        return []
    return [*_general_traits(descriptions)["text"], *kinds_of_photo()]


def kinds_of_photo() -> list[str]:
    return [kind for section in bank_sections() for kind in section.kinds]


def offer(
    descriptions: pd.DataFrame, embeddings: Embeddings, support: Support, classes: pd.DataFrame, enough: int = 1
) -> Offer:
    """Each class's own properties and, if it has fewer than `enough`, the general traits that suit its photos."""
    (own, counts), general = _own_properties(descriptions, classes), _general_traits(descriptions)
    suits = (counts < enough)[:, None].repeat(1, len(general))
    if suits.any():
        suits &= _suitable(general["text"].tolist(), embeddings, support)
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
    return Offer(phrases, weights, written, pinned)


def bank_traits(
    descriptions: pd.DataFrame, embeddings: Embeddings, support: Support, classes: pd.DataFrame, count: int
) -> pd.DataFrame:
    """Rows, with a `score`, that give each class without properties the best general traits that it bears out."""
    offered = offer(descriptions, embeddings, support, classes)
    scores = class_scores(offered.phrases["text"], embeddings, support, classes) * (offered.weights > 0) * ~offered.own
    if embeddings:
        scores *= _borne_out(offered.phrases["text"], _general_traits(descriptions)["text"], embeddings, support)
    best = scores.topk(min(count, scores.shape[1]))
    texts, sources = offered.phrases["text"].tolist(), offered.phrases["source"].tolist()
    rows = [
        (*Row(label, PROPERTY, texts[column], sources[column]), round(score, 3))
        for label, columns, values in zip(classes["label"], best.indices.tolist(), best.values.tolist(), strict=True)
        for column, score in zip(columns, values, strict=True)
        if score >= LOWEST_SCORE
    ]
    return pd.DataFrame(rows, columns=[*Row._fields, "score"])


def _borne_out(texts: pd.Series, bank: pd.Series, embeddings: Embeddings, support: Support) -> Tensor:
    """(classes, texts): whether half of the class's photos show the phrase, and too many for chance by Fisher's test.

    Of hundreds of phrases, some score highly on a few photos by luck, and some that no photo shows score highly on
    any number. Related photos count as one.
    """
    from scipy.stats import hypergeom

    feature, reader = next(iter(embeddings.items()))
    photos, sizes = support.features[feature][:, 0].float(), support.group_counts[:, None]
    bar = (photos @ reader.of_any(bank).T).topk(min(SEEN_AMONG + 1, len(bank))).values[:, -1:]
    seen = (photos @ reader.of_any(texts).T > bar) * support.shares[:, None]
    showing = (support.class_means(seen) * support.counts[:, None]).round()
    chances = torch.tensor(hypergeom.sf(showing - 1, sizes.sum(), showing.sum(0), sizes))
    return (sizes >= FEWEST_PHOTOS) & (2 * showing >= sizes) & (chances <= BY_CHANCE)


def _own_properties(descriptions: pd.DataFrame, classes: pd.DataFrame) -> tuple[pd.DataFrame, Tensor]:
    """The rows, and each class's number of them."""
    own = own_traits(descriptions, classes)
    own = own[own["kind"] == PROPERTY]
    return own, torch.tensor(own["owner"].tolist(), dtype=torch.long).bincount(minlength=len(classes))


def _general_traits(descriptions: pd.DataFrame) -> pd.DataFrame:
    """The table's or, if it has none, the bank's."""
    general = descriptions[descriptions["label"] == GENERAL]
    if not general["weight"].any():
        general = table_of([*map(Row._make, general[list(Row._fields)].itertuples(index=False)), *bank_rows()])
    return general[general["weight"] > 0]


def _suitable(texts: list[str], embeddings: Embeddings, support: Support) -> Tensor:
    """(classes, texts). A phrase of the bank must be for the class's kind of photo, and likely within its section.

    A standardised score alone would call the least grey of some grey photos red.
    """
    suits = torch.ones(support.classes, len(texts), dtype=torch.bool)
    if not embeddings:
        return ~suits
    feature, reader = next(iter(embeddings.items()))
    means, columns = support.class_means(support.features[feature][:, 0]), {text: at for at, text in enumerate(texts)}
    for section, likely in zip(bank_sections(), _likely_sections(embeddings, support).T, strict=True):
        if present := [phrase for phrase in section.phrases if phrase in columns]:
            logits = reader.logit_scale * means @ reader.of_any(present).T
            plausible = logits >= logits.amax(1, keepdim=True) - (KIND_GAP if section.kinds else ANY_KIND_GAP)
            suits[:, [columns[phrase] for phrase in present]] = plausible & likely[:, None]
    return suits


def _likely_sections(embeddings: Embeddings, support: Support) -> Tensor:
    """(classes, sections), by all the encoders' zero-shot vote. The other classes' kinds count as a prior."""
    votes = [
        _kind_logits(support.class_means(support.features[feature][:, 0]), reader)
        for feature, reader in embeddings.items()
        if feature in support.features
    ]
    chances = torch.stack(votes).mean(0).softmax(1)
    chances = chances * chances.mean(0)
    special = torch.tensor([bool(section.kinds) for section in bank_sections()])
    likely = torch.ones(support.classes, len(special), dtype=torch.bool)
    likely[:, special] = chances >= LIKELY_KIND * chances.amax(1, keepdim=True)
    return likely


def _kind_logits(means: Tensor, reader: TextEmbeddings) -> Tensor:
    """(classes, sections that have kinds)."""
    cosines = [(means @ reader.of_any(section.kinds).T).amax(1) for section in bank_sections() if section.kinds]
    return reader.logit_scale * torch.stack(cosines, 1)
