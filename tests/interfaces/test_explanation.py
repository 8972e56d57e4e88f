import json
import math
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.samples import picture, write_photos
from traitshot.core.occlusion import falls, windows


@pytest.mark.parametrize("method", ["fusion", "traits"])
def test_the_parts_add_up_to_the_models_own_odds(method, classifier, photos):
    model, image = classifier(method).fit(photos), picture("red", 77)
    explanation, (runner_up, winner) = model.explain(image), np.sort(model.predict_proba(image)[0])[-2:]
    assert sum(explanation.parts.values()) == pytest.approx(math.log(winner / runner_up), abs=0.01)


def test_the_photos_shares_are_their_part_and_the_winners_photos_lead(fitted):
    explanation = fitted.explain(picture("red", 77))
    shares = explanation.neighbours.groupby("label")["share"].sum()
    assert shares.sum() == pytest.approx(explanation.parts["likeness to the support photos"], abs=0.01)
    assert shares.idxmax() == "red"


def test_the_map_finds_the_side_that_decides(fitted):
    image = picture("red", 77, (70, 70))
    image.paste(picture("blue", 77, (20, 70)), (50, 0))
    explanation = fitted.explain(image)
    assert explanation.classes["label"][:2].tolist() == ["red", "blue"]
    assert explanation.decision_map[:, :4].min() > explanation.decision_map[:, -1].max()


def test_bct_shows_each_tokens_attention_and_only_the_winners_photos(classifier, photos):
    explanation = classifier("bct", settings={"bct.mpg.epochs": 2}).fit(photos).explain(picture("red", 77))
    assert [(own.shape, round(float(own.sum()), 3)) for own in explanation.token_maps] == [((4, 4), 1)] * 3
    assert list(explanation.parts)[:2] == ["class cache", "property cache"]
    assert set(explanation.neighbours["label"]) == {"red"}


def test_a_stranger_is_explained_as_none_of_these(cli, classifier, tmp_path):
    classifier().fit(write_photos(tmp_path / "data", {"red": 20, "green": 20})).save(model := tmp_path / "model")
    picture("blue").save(photo := tmp_path / "blue.png")
    assert cli("explain", model, photo, "--reject-unknown").out.startswith("The answer: none of these")
    assert json.loads(cli("explain", model, photo, "--reject-unknown", "--json").out)["label"] is None
    assert "unlike every class" in cli("explain", model, photo).out


def test_the_picture_replaces_only_an_earlier_explanation(cli, fitted, photos, tmp_path):
    fitted.save(model := tmp_path / "model")
    picture("green").save(output := tmp_path / "why.png")
    with pytest.raises(SystemExit, match="--force"):
        cli("explain", model, photos / "red/0.png", "-o", output)
    assert Image.open(output).size == picture("green").size
    for force in (["--force"], []):
        cli("explain", model, photos / "red/0.png", "-o", output, *force)
    assert Image.open(output).width > 800


def test_the_traits_shares_are_their_part_and_only_the_winners_are_mapped(classifier, photos):
    model = classifier("traits").fit(photos)
    explanation = model.explain(picture("red", 77))
    assert explanation.traits["share"].sum() == pytest.approx(explanation.parts["traits"], abs=0.01)
    winner = next(entry for entry in model.model_.manifest.classes if entry.label == explanation.classes["label"][0])
    assert set() < explanation.trait_maps.keys() <= {trait.text for trait in winner.traits}


def test_a_folder_is_explained_as_each_of_its_photos_is(cli, fitted, new_photos, tmp_path):
    fitted.save(model := tmp_path / "model")
    (new := tmp_path / "new").mkdir()
    for colour in ("blue", "red"):
        shutil.copy(new_photos / colour / "0.png", new / f"{colour}.png")
    (new / "cut.png").write_text("not a photo")
    printed = cli("explain", model, new, "--json", "-o", tmp_path / "why")
    assert "Cannot read" in printed.err
    assert sorted(file.name for file in (tmp_path / "why").iterdir()) == ["blue.png.why.png", "red.png.why.png"]
    for line, colour in zip(printed.out.splitlines(), ("blue", "red"), strict=True):
        assert json.loads(line)["label"] == colour
        assert json.loads(line)["parts"] == pytest.approx(fitted.explain(new / f"{colour}.png").parts, abs=0.01)
    assert cli("explain", model, new / "red.png").out == f"{fitted.explain(new / 'red.png')}\n"
    with pytest.raises(SystemExit, match="Give a folder"):
        cli("explain", model, new, "-o", tmp_path / "one.png")


@pytest.mark.parametrize("every", [1, 2])
def test_a_map_peaks_at_the_one_inner_cell_that_a_score_needs(every):
    cells = windows(every)
    assert cells.any(0).all()
    for row, column in np.ndindex(3, 3):
        heat = falls(1 - cells[:, row + 2, column + 2].float(), cells)
        assert np.argwhere(heat == heat.max()).tolist() == [[row + 2, column + 2]]
