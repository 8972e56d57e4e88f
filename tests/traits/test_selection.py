import pytest
import torch

from traitshot.traits.clusters import cluster_count, cluster_properties
from traitshot.traits.entities import select_entities
from traitshot.traits.properties import confusion_classes, select_properties
from traitshot.traits.rows import Row
from traitshot.traits.sources.ablation import shuffled
from traitshot.traits.sources.describe import table_of
from traitshot.traits.texts import TextEmbeddings

VECTORS = {
    "fur": [1, 0, 0],
    "hair": [0.96, 0.28, 0],
    "steel": [0, 0, 1],
    "chrome": [0, 0.28, 0.96],
    "a photo of a cat": [0.8, 0.6, 0],
    "a photo of a van": [0, 0.6, 0.8],
}
EMBEDDINGS = TextEmbeddings(list(VECTORS), torch.tensor(list(VECTORS.values())))


def described(kind, **texts):
    return table_of(Row(label, kind, text, "file") for label, own in texts.items() for text in own)


@pytest.fixture
def clusters():
    return cluster_properties(described("property", cat=["fur", "steel"], van=["hair", "chrome"]), EMBEDDINGS, 2, 2)


def test_clusters_follow_meaning_not_class(clusters):
    assert sorted(map(sorted, clusters.groupby("cluster")["text"].agg(list))) == [["chrome", "steel"], ["fur", "hair"]]


def test_there_are_half_as_many_clusters_as_classes_but_never_too_few():
    assert [cluster_count(100, 0), cluster_count(2, 0), cluster_count(2, 1000)] == [50, 5, 50]


def test_photos_choose_the_cluster_and_its_phrases_gain_the_class_name(clusters, classes):
    means = torch.tensor([[1.0, 0, 0], [0, 0.6, 0.8]])
    chosen = select_properties(clusters, EMBEDDINGS, classes("cat", "van"), means, top_m=1, phrases=1)
    assert chosen["caption"].tolist() == ["a photo of a cat, with fur.", "a photo of a van, with chrome."]
    assert chosen["cluster_score"].tolist() == pytest.approx([0.98, 0.868])


def test_a_class_is_never_its_own_confusion_class(classes):
    scores = torch.tensor([[0.9, 0.1, 0.5], [0.3, 0.9, 0.2], [0.1, 0.4, 0.9]])
    table = confusion_classes(classes("a", "b", "c"), scores, torch.eye(3), 5)
    assert "".join(table["confused_with"]) == "cbacba"


def test_entities_are_ranked_by_their_cosine_with_the_class_name(classes):
    table = select_entities(described("entity", cat=["steel", "fur", "hair"]), EMBEDDINGS, classes("cat", "van"), 2)
    assert table["text"].tolist() == ["hair", "fur", "steel"]
    assert table["score"].tolist() == pytest.approx([0.936, 0.8, 0])
    assert table["selected"].tolist() == [True, True, False]


def test_shuffling_leaves_no_class_its_own_descriptions():
    table = shuffled(described("property", **{label: [label] for label in "abcde"}))
    assert sorted(table["text"]) == list("abcde")
    assert not (table["label"] == table["text"]).any()
