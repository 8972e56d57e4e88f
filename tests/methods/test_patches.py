"""Small details: marks, tiles, finds, and models from labels or from good photos alone."""

import io
import json
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

from tests.signs import write_signs
from traitshot import FewShotClassifier
from traitshot.core.errors import TraitshotError
from traitshot.model.export import export_onnx
from traitshot.patches.scale import Scale, scale_for
from traitshot.patches.tiles import Axis

KINDS = [(), ("ring",), ("cross",)]
AS_IS = {"patches.zoom": 1}  # two tiles a photo


@pytest.fixture(scope="module")
def boxes(tmp_path_factory):
    return write_signs(tmp_path_factory.mktemp("signs"), KINDS, 4)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return table_of(write_signs(tmp_path_factory.mktemp("new-signs"), KINDS, 3, seed=1))


@pytest.fixture(scope="module")
def marked(classifier, boxes):
    return classifier(settings=AS_IS).fit(boxes)


def table_of(file):
    table = pd.read_csv(file)
    return table.assign(path=[str(file.parent / name) for name in table["path"]])


def assert_found(finds, truth):
    """Each sign is found once, with its class and within a patch of its place, and nothing else is."""
    signs = truth.dropna()
    both = finds.merge(signs, on=["path", "label"])
    assert len(finds) == len(both) == len(signs)
    for corner in ("x0", "y0", "x1", "y1"):
        assert (both[f"{corner}_x"] - both[f"{corner}_y"]).abs().max() <= 14


def test_marks_teach_what_the_whole_photo_hides_and_where_it_is(marked, new, tmp_path):
    marked.save(tmp_path / "model")
    loaded = FewShotClassifier.load(tmp_path / "model")
    assert loaded.predict(new["path"]).tolist() == new["label"].tolist()
    assert np.array_equal(loaded.predict_proba(new["path"]), marked.predict_proba(new["path"]))
    assert_found(loaded.locate(new["path"]), new)
    assert marked.estimate_ > 90


def test_points_on_half_of_the_photos_are_enough(classifier, boxes, new, tmp_path):
    table = table_of(boxes)
    points = table.assign(x=(table["x0"] + table["x1"]) / 2, y=(table["y0"] + table["y1"]) / 2)
    points.loc[6:, ["x", "y"]] = np.nan
    points[["path", "label", "x", "y"]].to_csv(tmp_path / "points.csv", index=False)
    fitted = classifier(settings=AS_IS).fit(tmp_path / "points.csv")
    assert fitted.model_.manifest.patches_note.endswith("4 marks on 4 photos.")
    assert (fitted.predict(new["path"]) == new["label"]).sum() >= len(new) - 1


def test_each_of_several_labels_gets_its_own_score(classifier, tmp_path_factory):
    kinds = [*KINDS, ("ring", "cross")]
    train, test = (write_signs(tmp_path_factory.mktemp("several"), kinds, each, each) for each in (3, 2))
    truth = table_of(test)
    fitted = classifier(multi_label=True, settings=AS_IS).fit(train)
    wanted = pd.crosstab(truth["path"], truth["label"])[fitted.classes_]
    assert np.array_equal(fitted.predict(wanted.index), wanted)
    assert_found(fitted.locate(wanted.index), truth)


def test_labels_alone_find_a_detail_and_labels_that_mean_nothing_do_not(classifier, tmp_path_factory, new):
    table = table_of(write_signs(tmp_path_factory.mktemp("bags"), [(), ("ring",)], 10, seed=3, sign=24))
    fitted, judged = classifier(settings=AS_IS).fit(table["path"], table["label"]), new[new["label"] != "cross"]
    assert fitted.predict(judged["path"]).tolist() == judged["label"].tolist()
    assert set(fitted.locate(judged["path"])["label"]) == {"ring"}
    assert not fitted.model_.manifest.patches_note
    assert not classifier(settings=AS_IS).fit(table["path"], ["a", "a", "b", "b"] * 5).model_.locates


def test_finds_are_in_pixels_of_the_upright_photo_however_large(marked, new):
    sign = new.dropna().iloc[0]
    large = Image.new("RGB", (700, 500), (90, 130, 80))
    large.paste(Image.open(sign["path"]), (400, 250))
    exif, file = Image.Exif(), io.BytesIO()
    exif[274] = 6
    large.transpose(Image.Transpose.ROTATE_90).save(file, "JPEG", exif=exif, quality=95)
    best = marked.locate([file.getvalue()]).iloc[0]
    assert best["label"] == sign["label"]
    assert abs(best["x0"] - 400 - sign["x0"]) <= 14
    assert abs(best["y0"] - 250 - sign["y0"]) <= 14


def test_the_commands_list_draw_and_explain_finds_and_own_up_to_the_marks(marked, new, cli, tmp_path):
    marked.save(model := tmp_path / "model")
    folder = shutil.copytree(new["path"][0].rpartition("/")[0], tmp_path / "new")
    assert "8 marks on 8 photos" in cli("evaluate", model, folder / "boxes.csv").out
    (folder / "broken.png").write_bytes(b"no image")
    for _ in range(2):
        assert (
            "broken.png" in cli("locate", model, folder, "-o", tmp_path / "finds.csv", "--draw", tmp_path / "drawn").err
        )
    finds = pd.read_csv(tmp_path / "finds.csv")
    assert list(finds) == ["path", "label", "confidence", "x0", "y0", "x1", "y1"]
    assert_found(finds, table_of(folder / "boxes.csv"))
    assert len(list((tmp_path / "drawn").iterdir())) == 6
    why = json.loads(cli("explain", model, folder / "001.png", "--json", "-o", tmp_path / "why.png").out)
    assert [find["label"] for find in why["finds"]] == [why["label"]] == ["ring"]
    assert max(why["parts"], key=why["parts"].get) == "small details"
    with pytest.raises(SystemExit, match="taken for photos"):
        cli("locate", model, folder, "--draw", folder / "drawn")


def test_a_model_that_sees_photos_whole_cannot_locate(fitted, new):
    with pytest.raises(TraitshotError, match="cannot locate"):
        fitted.locate(new["path"])


@pytest.fixture(scope="module")
def good_only(classifier, tmp_path_factory):
    return classifier(settings=AS_IS).fit(write_signs(tmp_path_factory.mktemp("good"), [()], 8, seed=2))


def test_good_photos_alone_tell_what_is_unusual_and_where(good_only, new, tmp_path):
    good_only.save(tmp_path / "model")
    loaded, odd = FewShotClassifier.load(tmp_path / "model"), new["label"] != "plain"
    table = loaded.predict_table(new["path"])
    assert table["p(unusual)"][odd].min() > max(0.5, table["p(unusual)"][~odd].max())
    assert loaded.score(new["path"], new["label"]) >= 8 / 9
    best = loaded.locate(new["path"][odd]).groupby("path").head(1).merge(new, on="path")
    assert ((best["x0_x"] < best["x0_y"] + 16) & (best["x0_y"] + 16 < best["x1_x"])).all()
    assert loaded.explain(new["path"][1]).answer == "unusual"


def test_a_model_of_one_label_is_evaluated_on_photos_with_several(cli, good_only, marked, tmp_path):
    table, counts = write_signs(tmp_path, [(), ("ring",), ("ring", "cross")], 1, seed=3), []
    for model in (good_only, marked):
        model.save(folder := tmp_path / f"model{len(counts)}")
        metrics = json.loads(cli("evaluate", folder, table, "--multi-label", "--json").out)
        counts.append({label: sum(own.values()) for label, own in metrics["confusion"].items()})
    assert counts == [{"plain": 1, "unusual": 2}, {"plain": 1, "ring": 1}]


@pytest.mark.parametrize("kinds", [KINDS, [()]])
def test_the_exported_file_cuts_the_same_tiles(kinds, classifier, tiny, new, tmp_path):
    settings = {"patches.encoder": tiny, "patches.zoom": 1, "precision": "fp32"}
    loaded = classifier(settings=settings).fit(write_signs(tmp_path, kinds, 4, size=(70, 56), sign=16))
    if kinds == KINDS:
        loaded.model_.manifest.detector.scale = Scale(zoom=2, side=75)
    export_onnx(loaded.model_, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size in ((60, 48), (56, 130), (9, 20)):
        photos = np.stack([Image.open(path).resize(size) for path in new["path"][:2]])
        found = session.run(["probabilities"], {"pixels": photos})[0]
        assert np.abs(found - loaded.predict_proba(photos)).max() < 0.01


@pytest.mark.parametrize("length", [3, 16, 18, 19, 30, 45.7, 47, 571])
def test_every_patch_lies_in_a_tile_with_its_neighbours(length):
    axis = Axis.of(length, 16)
    assert torch.equal(axis.starts[axis.tile] + axis.place, torch.arange(len(axis.tile)))
    assert (axis.place[1:-1] >= 1).all()
    assert (axis.place[1:-1] <= 14).all()
    assert abs(len(axis.tile) - max(16, length)) <= 2.5
    assert len(axis.starts) <= length / 14 + 1


@pytest.mark.parametrize(
    ("sides", "sizes", "scale"),
    [
        ([4000, 4000], [135, 135], Scale(zoom=0.25)),
        ([600, 2400], [34, 34], Scale(zoom=1)),
        ([1000, 3000], [34, 102], Scale(zoom=2, side=1000)),
        ([640, 640], [5, 5], Scale(zoom=2)),
        ([896, 896], [800, 800], Scale(zoom=0.5)),
        ([3584, 3584], [0, 0], Scale(zoom=0.25)),
    ],
)
def test_the_scale_follows_the_marks(sides, sizes, scale):
    marks = pd.DataFrame({"path": ["a", "b"], "label": "dent", "x0": 0, "y0": 0, "x1": sizes, "y1": sizes})
    assert scale_for(pd.Series(sides, ["a", "b"]), marks, 14) == scale
