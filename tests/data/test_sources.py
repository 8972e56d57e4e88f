"""Several data paths as one, pools of unlabelled photos, the files behind a path, and `traitshot check`."""

import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from typer.testing import CliRunner

from traitshot.cli import app
from traitshot.core.errors import TraitshotError
from traitshot.core.resources import PACKAGE
from traitshot.data.layouts import masks
from traitshot.data.merging import data_files, index_sources, unlabelled_photos


def labels(root, *sources, **options):
    index, read = index_sources([root / source for source in sources], **options)
    assert all(read(path) for path in index.images["path"])
    return {path.removeprefix(f"{root}/"): (label, split) for path, label, split, *_ in index.images.to_numpy()}


def test_a_later_copy_corrects_a_label_by_its_pixels(tree, capsys):
    root = tree("old/a/1.png", "old/a/2.png", "old/b/1.png", "new/b/9.png")
    with Image.open(root / "old/a/2.png") as image:
        image.save(root / "new/b/copy.bmp")
    assert labels(root, "old", "new") == {"old/a/1.png": ("a", "")} | dict.fromkeys(
        ["old/b/1.png", "new/b/9.png", "new/b/copy.bmp"], ("b", "")
    )
    assert "a later source corrected: 1" in capsys.readouterr().err
    assert labels(root, "new", "old")["old/a/2.png"] == ("a", "")


def test_a_later_table_corrects_labels_but_erases_none_and_leaks_no_test_photo(tree):
    root = tree("train/a/1.png", "train/a/2.png", "train/b/1.png", "test/a/1.png", "unsorted/1.png")
    (root / "fix.csv").write_text("path,label\ntrain/a/1.png,\ntrain/a/2.png,c\nunsorted/1.png,b\n")
    (root / "fix2.csv").write_text("path,label\ntest/a/1.png,b\ntrain/a/2.png,b\n")
    assert labels(root, ".", "fix.csv", "fix2.csv") == {
        "train/a/1.png": ("a", "train"),
        "train/a/2.png": ("b", "train"),
        "train/b/1.png": ("b", "train"),
        "unsorted/1.png": ("b", ""),
        "test/a/1.png": ("b", "test"),
    }


def test_a_source_may_be_unlabelled_or_have_one_class_or_an_empty_one(tree):
    root = tree("old/a/1.png", "old/b/1.png", "pile/1.png", "more/a/x/1.png", "more/a/y/1.png", "more/b/.keep")
    assert [label for label, _ in labels(root, "pile", "old", "more").values()] == list("aaab")
    assert labels(root, "pile", require_labels=False) == labels(root, require_labels=False) == {}


def test_sources_that_spell_a_class_differently_are_refused(tree):
    with pytest.raises(TraitshotError, match="both 'Cat' and 'cat'"):
        labels(tree("old/cat/1.png", "new/Cat/1.png"), "old", "new")


def test_a_pool_has_each_readable_photo_once_and_no_test_photo(tree):
    pool = ["flat/train/1.png", "odd/A/x/1.png", "odd/A/y/1.png", "odd/B/x/1.png", "odd/B/y/1.png", "listed/1.png"]
    root = tree(*pool, "flat/test/1.png", "listed/2.png", "one.png", "odd/bad.png")
    (root / "odd/bad.png").write_text("no")
    shutil.copy(root / pool[1], root / "odd/z.png")
    (root / "listed/list.csv").write_text("path,split\n1.png,train\n2.png,test\n")
    photos, read = unlabelled_photos([root / name for name in ("flat", "odd", "listed", "listed/list.csv", "one.png")])
    assert photos["path"].tolist() == [str(root / path) for path in [*pool, "one.png"]]
    assert read(photos["path"][0]) == (root / pool[0]).read_bytes()


def test_a_pool_of_test_photos_alone_says_so(tree):
    root = tree("1.png")
    (root / "list.csv").write_text("path,split\n1.png,test\n")
    with pytest.raises(TraitshotError, match="1 in a test or validation split"):
        unlabelled_photos([root])


def test_the_files_behind_a_path_are_listed_without_opening_a_photo(tree, monkeypatch):
    root = tree("set/1.jpg", "set/1.png", "far/1.png", "far/unlisted.png")
    (root / "set/labels.csv").write_text("path,label\n1.jpg,a\n../far/1.png,b\n")
    monkeypatch.delattr(masks, "load_image")
    listed = [root / "set" / path for path in ("../far/1.png", "1.jpg", "labels.csv")]
    assert data_files(root / "set/labels.csv") == listed
    assert data_files(root / "set") == [*listed[:2], root / "set/1.png", listed[2]]


def test_check_counts_everything(tree):
    root = tree("train/a/1.png", "train/b\x1b[2J/1.png", "test/a/1.png", "unsorted/1.png", "train/a/x.png", "a.doc")
    (root / "train/a/bad.png").touch()
    arguments = ["check", str(root), "--exclude", "x.png"]
    figures = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert figures["classes"] == {"a": {"train": 1, "test": 1}, "b [2J": {"train": 1, "test": 0}}
    assert (figures["layout"], figures["unlabelled"], figures["skipped"]) == ("splits", 1, 1)
    assert figures["ignored"] == {"excluded paths": 1, ".doc files": 1}
    shown = CliRunner().invoke(app, arguments, color=True).output
    assert all(part in shown for part in ["1       1  a", "'unsorted/'", "'train/a/bad.png'", "'a.doc'"])
    assert "\x1b" not in shown


def test_check_imports_no_torch(tree):
    code = "import sys; from traitshot.cli import app; app(standalone_mode=False); sys.exit('torch' in sys.modules)"
    root = tree("a/1.png", "b/1.png")
    subprocess.run([sys.executable, "-c", code, "check", root], cwd=PACKAGE.parent, check=True, capture_output=True)
