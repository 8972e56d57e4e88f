import pandas as pd
import pytest
import torch
from torch.nn import functional as F

from traitshot.config.settings import TraitSettings
from traitshot.traits.bank import Offer
from traitshot.traits.clusters import cluster_names, cluster_properties, paper_count
from traitshot.traits.entities import select_entities
from traitshot.traits.properties import choose_by_cosine, choose_by_score, confusion_classes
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
    table = described("property", cat=["fur", "steel"], van=["hair", "chrome"])
    return cluster_properties(table, EMBEDDINGS, 2, TraitSettings(clusters=2))


def heaped(**settings):
    """Ten classes of eight phrases. Those of the first four classes are nearly one, and the last class's are one."""
    texts = {f"c{label}": [f"phrase {label} {number}" for number in range(8)] for label in range(10)}
    vectors = torch.randn(80, 16, generator=torch.Generator().manual_seed(0))
    vectors[:32], vectors[72:] = 1 + vectors[:32] / 100, -1
    embeddings = TextEmbeddings([text for own in texts.values() for text in own], F.normalize(vectors))
    return cluster_properties(described("property", **texts), embeddings, 10, TraitSettings(**settings))


def test_no_cluster_holds_over_a_quarter_and_every_class_has_m_to_choose_from():
    table = heaped(top_m=4)
    assert table["cluster"].value_counts().max() <= 20
    assert table.groupby("label")["cluster"].nunique().min() == 4


def test_the_papers_clustering_leaves_the_heap():
    sizes = heaped(clusters="paper")["cluster"].value_counts()
    assert len(sizes) == 5 and sizes.max() >= 32


def test_a_cluster_is_named_by_the_words_that_recur_in_it_and_not_in_the_others():
    sleeves, soles = (
        ["long thin sleeves", "a thin sleeve", "short sleeves"],
        ["a thin sole", "a sole", "a thin rubber sole"],
    )
    assert cluster_names([sleeves, soles, ["a thin zip"]]) == ["sleeves", "sole", "a thin zip"]


def test_a_class_takes_different_clusters_of_its_own_phrases_in_the_order_of_their_scores(classes):
    phrases = pd.DataFrame({"text": list("abcdef"), "source": "file", "cluster": [0, 0, 1, 1, 2, 3]})
    own = torch.tensor([[1, 1, 1, 0, 0, 1], [0, 0, 0, 0, 1, 0]]).bool()
    scores = torch.tensor([[0.9, 0.1, 0.7, 0.5, 0.95, 0.1], [0.1, 0.3, 0, 0, 0.5, 0]])
    offered = Offer(phrases[["text", "source"]], own.float(), own, torch.zeros_like(own))
    chosen, by_cluster = choose_by_score(phrases, offered, scores, classes("cat", "van"), top_m=2, phrases=5)
    rows = chosen.query("label == 'cat'")[["rank", "cluster", "cluster_score", "text"]].values.tolist()
    assert rows == [[1, 1, 0.6, "c"], [2, 0, 0.5, "a"], [2, 0, 0.5, "b"]]
    assert by_cluster["score"].tolist() == [0.5, 0.6, 0.95, 0.1, 0.2, 0, 0.5, 0]


def test_clusters_follow_meaning_not_class(clusters):
    assert sorted(map(sorted, clusters.groupby("cluster")["text"].agg(list))) == [["chrome", "steel"], ["fur", "hair"]]


def test_there_are_half_as_many_clusters_as_classes_but_never_too_few():
    assert [paper_count(100, 0), paper_count(2, 0), paper_count(2, 1000)] == [50, 5, 50]


def test_photos_choose_the_cluster_and_its_phrases_gain_the_class_name(clusters, classes):
    means = torch.tensor([[1.0, 0, 0], [0, 0.6, 0.8]])
    chosen, _ = choose_by_cosine(clusters, EMBEDDINGS, classes("cat", "van"), means, top_m=1, phrases=1)
    assert chosen["caption"].tolist() == ["a photo of a cat, with fur.", "a photo of a van, with chrome."]
    assert chosen["cluster_cosine"].tolist() == pytest.approx([0.98, 0.868])


def test_a_class_is_never_its_own_confusion_class(classes):
    scores = torch.tensor([[0.9, 0.1, 0.5], [0.3, 0.9, 0.2], [0.1, 0.4, 0.9]])
    table = confusion_classes(classes("a", "b", "c"), scores, torch.eye(3), 5)
    assert "".join(table["confused_with"]) == "cbacba"


def test_entities_are_ranked_by_their_cosine_with_the_class_name(classes):
    table = select_entities(described("entity", cat=["steel", "fur", "hair"]), EMBEDDINGS, classes("cat", "van"), 2)
    assert table["text"].tolist() == ["hair", "fur", "steel"]
    assert table["cosine"].tolist() == pytest.approx([0.936, 0.8, 0])
    assert table["selected"].tolist() == [True, True, False]


def test_shuffling_leaves_no_class_its_own_descriptions():
    table = shuffled(described("property", **{label: [label] for label in "abcde"}))
    assert sorted(table["text"]) == list("abcde")
    assert not (table["label"] == table["text"]).any()
