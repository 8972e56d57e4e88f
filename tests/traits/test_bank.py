"""The bank offers a class only the phrases for its kind of photo."""

import pytest
import torch
from torch.nn import functional as F

from traitshot.data.support import Support
from traitshot.traits.bank import bank_texts, bank_traits, offer
from traitshot.traits.rows import PROPERTY, Row
from traitshot.traits.sources.builtin import bank_rows
from traitshot.traits.sources.describe import table_of
from traitshot.traits.texts import TextEmbeddings, name_captions

LEAF, SPOTS, YELLOW, OTHER = torch.eye(4)
MEANINGS = {
    "a photo of a leaf.": LEAF,
    "brown leaf spots": LEAF + SPOTS,
    "yellowing leaves": LEAF + YELLOW,
    "a wiry coat": SPOTS,  # it would tell the classes apart, but is said of mammals
    "a hot magenta colour": YELLOW + 9 * OTHER,  # so would this, but no photo is near it
    "a dark green colour": LEAF,
}
MEANINGS = dict.fromkeys([row.text for row in bank_rows() if "leaf" in row.text], LEAF) | MEANINGS


@pytest.fixture
def chosen(classes):
    def choose(*edits, shots=5, groups=None):
        leaves, table = classes("spotted", "yellow"), table_of([*edits, *bank_rows()])
        texts = sorted({*bank_texts(table, leaves, 1), *name_captions(leaves)["caption"]})
        reader = TextEmbeddings(texts, F.normalize(torch.stack([MEANINGS.get(text, OTHER) for text in texts])))
        photos = F.normalize(torch.stack([LEAF + SPOTS, LEAF + YELLOW]))
        labels = torch.arange(2).repeat(shots)
        support = Support({"embedding": photos[labels, None]}, labels, groups=groups)
        return bank_traits(table, {"embedding": reader}, support, leaves, 3).groupby("label")["text"].agg(list)

    return choose


def test_leaves_get_the_phrases_for_leaves_that_they_show(chosen):
    assert "a wiry coat" in {row.text for row in bank_rows()}
    found = chosen()
    assert (found["spotted"][0], found["yellow"][0]) == ("brown leaf spots", "yellowing leaves")
    assert not {"a wiry coat", "a hot magenta colour"} & set(found.sum())


def test_too_few_photos_bear_nothing_out_and_related_ones_count_once(chosen):
    assert chosen(shots=3).empty
    assert chosen(shots=8, groups=torch.arange(16) % 4).empty


def test_a_phrase_of_the_bank_can_be_banned_for_one_class(chosen):
    found = chosen(Row("spotted", PROPERTY, "Brown leaf spots", "file", weight=0))
    assert "brown leaf spots" not in found.get("spotted", []) and found["yellow"][0] == "yellowing leaves"


def test_a_second_encoder_outvotes_a_backbone_that_is_unsure_what_it_sees(classes):
    leaves, table = classes("spotted", "yellow"), table_of(bank_rows())
    texts = sorted({*bank_texts(table, leaves, 1), *name_captions(leaves)["caption"]})
    photos = F.normalize(torch.stack([LEAF + SPOTS, LEAF + YELLOW])).repeat(5, 1)[:, None]
    support = Support({"embedding": photos, "extra1.embedding": photos}, torch.arange(2).repeat(5))

    def reader(meanings):
        return TextEmbeddings(texts, F.normalize(torch.stack([meanings.get(text, OTHER) for text in texts])))

    def offered(embeddings):
        return set(offer(table, embeddings, support, leaves).phrases["text"])

    unsure = {"embedding": reader(MEANINGS | {"a photo of a dog.": LEAF})}
    assert "a wiry coat" in offered(unsure)
    assert "a wiry coat" not in offered(unsure | {"extra1.embedding": reader(MEANINGS)})
