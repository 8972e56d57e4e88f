"""What a head says of itself, also if it is a researcher's own or lies inside another."""

import pytest
import torch

from tests.samples import picture
from traitshot import FewShotClassifier

METHOD = """
from traitshot.methods.baselines.prototype import Prototype
from traitshot.methods.cascade import CascadeHead
from traitshot.methods.head import Head
from traitshot.methods.method import Method


class OwnHead(Head):
    prior, word_parts = "text", ("traits",)

    def parts(self, features):
        scores = 30 * features["embedding"].float() @ self.state["means"].T
        return {"traits": scores / 4, "photos": 3 * scores / 4}

    def scores(self, features):
        return sum(self.parts(features).values())

    def traits_used(self, task):
        return [(2, "a ripe tomato")]


class Own(Method):
    head = OwnHead

    def fit(self, task):
        own = OwnHead({"means": task.support.class_means(task.support.features["embedding"][:, 0])})
        return RETURNED
"""


@pytest.mark.parametrize("returned", ["own", "CascadeHead.of(Prototype().fit(task), own, 1e6)"])
def test_an_own_head_shows_its_traits_and_their_weight_and_reloads(
    returned, classifier, photos, cli, tmp_path, monkeypatch
):
    (methods := tmp_path / "methods").mkdir()
    (methods / "own.py").write_text(METHOD.replace("RETURNED", returned))
    monkeypatch.setenv("TRAITSHOT_METHODS", str(methods))
    (words := tmp_path / "words.csv").write_text("label,text\nred,a ripe tomato\nred,a fire engine\nblue,a clear sky\n")
    (fitted := classifier("own", descriptions=words).fit(photos)).save(tmp_path / "model")
    loaded, photo = FewShotClassifier.load(tmp_path / "model"), picture("red", 77)

    assert (loaded.model_.head.prior, loaded.model_.manifest.words.weight) == ("text", 0.25)
    listed = cli("inspect", "traits", "--model", tmp_path / "model", "--csv").out.splitlines()
    assert [line.split(",")[:2] for line in listed[1:]] == [["red", "a ripe tomato"]]
    torch.testing.assert_close(loaded.predict_proba(photo), fitted.predict_proba(photo))
    assert {"traits", "photos"} < loaded.explain(photo).parts.keys()
