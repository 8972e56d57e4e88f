import shutil
import sys

import pandas as pd
import pytest
from PIL import Image

from traitshot.core.errors import TraitshotError
from traitshot.core.resources import PROJECT
from traitshot.data import checks
from traitshot.data.classes import class_table
from traitshot.data.index import index_data, screen
from traitshot.data.tables import write_table


def reasons(root):
    skipped = index_data(root).skipped
    return dict(zip(skipped["path"], skipped["reason"], strict=True))


def test_corrupt_images_are_skipped_with_one_line(tree, capsys):
    root = tree("a/1.png", "a/cut.png", "b/1.png")
    (root / "a/cut.png").write_bytes((root / "a/cut.png").read_bytes()[:100])
    (root / "b/empty.jpg").touch()
    found = reasons(root)
    assert list(found) == ["a/cut.png", "b/empty.jpg"]
    assert "truncated" in found["a/cut.png"]
    out, err = capsys.readouterr()
    assert out == ""
    assert "a folder per class" in err
    assert "Classes: 2 ('a', 'b'). Photos: 2 labelled, 2 skipped." in err
    assert [line[:36] for line in err.splitlines() if "Skipped" in line] == ["Skipped 2 of 4 images: 2 unreadable."]


def test_a_second_index_decodes_only_what_is_new(tree, monkeypatch):
    root = tree("a/1.png", "b/1.png")
    (root / "b/bad.png").write_text("no")
    first = index_data(root)
    decoded, load = [], checks.decoded
    monkeypatch.setattr(checks, "decoded", lambda content, **options: decoded.append(content) or load(content))
    assert index_data(tree("b/2.png")).skipped.equals(first.skipped)
    assert decoded == [(root / "b/2.png").read_bytes()]


def test_the_index_has_the_same_bytes_wherever_the_data_is(tree, tmp_path):
    root = tree("b/1.png", "a/2.png", "a/1.png")
    (root / "a/broken.png").symlink_to("nowhere")
    written = []
    for data in (root, shutil.copytree(root, tmp_path / "moved", symlinks=True)):
        index = index_data(data)
        for table in (index.images, index.skipped):
            write_table(table, tmp_path / "table.parquet")
            written.append((tmp_path / "table.parquet").read_bytes())
    assert written[:2] == written[2:]


def test_a_picture_saved_twice_in_a_class_is_kept_once(tree):
    root = tree("a/1.png", "b/1.png")
    shutil.copy(root / "a/1.png", root / "a/2.png")
    with Image.open(root / "a/1.png") as image:
        image.save(root / "a/3.bmp")
    assert reasons(root) == {"a/2.png": "same picture as a/1.png", "a/3.bmp": "same picture as a/1.png"}


def test_a_picture_under_two_labels_is_dropped_from_both(tree):
    root = tree("a/1.png", "a/2.png", "b/2.png")
    shutil.copy(root / "a/1.png", root / "b/1.png")
    assert reasons(root) == {
        "a/1.png": "same picture as b/1.png, which is labelled 'b'",
        "b/1.png": "same picture as a/1.png, which is labelled 'a'",
    }


def test_the_test_split_stays_whole_and_its_copies_leave_training(tree, capsys):
    root = tree("train/a/1.png", "test/a/1.png", "test/b/1.png")
    for copy in ("train/a/leak.png", "test/a/again.png", "test/b/again.png"):
        shutil.copy(root / "test/a/1.png", root / copy)
    assert reasons(root) == {"train/a/leak.png": "same picture as the test image test/a/1.png"}
    assert "2 of its images repeat another" in capsys.readouterr().err


def test_a_copy_in_val_costs_no_training_image(tree):
    root = tree("train/a/1.png", "val/b/1.png", "test/a/1.png")
    shutil.copy(root / "train/a/1.png", root / "val/b/2.png")
    assert list(reasons(root)) == ["val/b/2.png"]


def test_a_class_left_without_training_images_is_named(tree):
    root = tree("train/a/1.png", "train/b/1.png", "test/b/1.png")
    (root / "train/b/1.png").write_text("no")
    with pytest.raises(TraitshotError, match=r"class 'b' \('train/b/1.png': not an image"):
        index_data(root)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_named(tree):
    with pytest.raises(TraitshotError, match=r"caf.* is not UTF-8"):
        index_data(tree("caf\udce9/1.png"))


def test_images_in_memory_pass_the_same_checks(new_png):
    contents = {"0": new_png(), "1": b"no", "2": new_png()}
    contents["3"] = contents["2"]
    candidates = pd.DataFrame({"path": list(contents), "label": list("aabb")}, index=[5, 5, 1, 0])
    index = screen(candidates, contents.__getitem__)
    images, skipped = index.images, index.skipped
    assert images[["path", "label", "split"]].to_numpy().tolist() == [["0", "a", ""], ["2", "b", ""]]
    assert skipped["path"].tolist() == ["1", "3"]


def test_no_candidates_is_a_clear_error():
    with pytest.raises(TraitshotError, match="no labelled images"):
        screen(pd.DataFrame({"path": [], "label": []}), bytes)


def test_the_example_is_whole_and_recognised():
    index = index_data(PROJECT / "examples/fashion-mnist")
    images, skipped = index.images, index.skipped
    sizes = images.groupby(["split", "label"]).size()
    assert (sizes["train"].tolist(), sizes["test"].tolist(), len(skipped)) == ([20] * 10, [10] * 10, 0)
    assert set(class_table(images["label"])["dataset"]) == {"fashion-mnist"}
