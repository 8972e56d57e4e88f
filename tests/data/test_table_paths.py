"""From a table's paths and ids to the photos."""

import shutil

import pandas as pd
import pytest

from tests.data.photo_lists import FLAT, SORTED, write
from traitshot.core.errors import TraitshotError
from traitshot.data.index import index_data


def test_ids_that_lost_their_first_zeros_find_their_photos(tree, listing):
    root = write(
        tree("img/007.png", "img/010.png", "img/100.png"), "labels.csv", "id,label", "7,a", "10,b", "100,a"
    ).parent
    assert listing(root) == {"img/007.png": ("a", ""), "img/010.png": ("b", ""), "img/100.png": ("a", "")}


def test_an_id_without_its_zeros_is_never_taken_for_another_photo(tree, listing):
    root = write(
        tree("train/001.png", "test/1.png", "train/02.png", "train/2.png"), "train.csv", "id,label", "1,a", "2,b"
    ).parent
    assert listing(root) == {"train/001.png": ("a", "train"), "train/2.png": ("b", "train")}
    with pytest.raises(TraitshotError, match=r"could be 'train/001\.png', 'train/01\.png'"):
        index_data(tree("train/01.png"))


def test_a_competition_never_takes_a_test_photo_for_a_training_one(tree, listing):
    root = tree("train/1.jpg", "train/2.jpg", "test/1.jpg", "test/2.jpg", "test/3.jpg")
    write(root, "train.csv", "id,sex,target", "1,f,a", "2,f,b", "3,m,b")
    write(root, "test.csv", "id,sex", "1,f", "2,f", "3,m")
    write(root, "sample_submission.csv", "id,target", "1,a", "2,a", "3,a")
    assert listing(root) == {"train/1.jpg": ("a", "train"), "train/2.jpg": ("b", "train")}
    index = index_data(root)
    assert (index.unlabelled["split"].tolist(), index.skipped["path"].tolist()) == (["test"] * 3, ["3"])


def test_a_missing_photo_from_another_machine_is_not_replaced_by_a_namesake(tree, listing):
    rows = [f"/content/{path},{path[0]}" for path in SORTED]
    assert sorted(listing(write(tree(*SORTED[:3]), "list.csv", "path,label", *rows))) == SORTED[:3]


def test_typed_tables_keep_whole_numbers_and_absolute_paths(tree, listing, tmp_path):
    paths = [str(tree(*FLAT) / path) for path in FLAT]
    pd.DataFrame({"path": paths, "label": [10, 2.5, None]}).to_parquet(tmp_path / "list.parquet")
    assert listing(tmp_path / "list.parquet") == {paths[0]: ("10", ""), paths[1]: ("2.5", "")}


def test_both_forms_of_an_accent_are_one_label_and_find_one_file(tree, listing):
    file = write(tree("e\u0301.png", "1.png"), "list.csv", "path,label", "\xe9.png,caf\xe9", "1.png,cafe\u0301")
    assert [label for label, _ in listing(file).values()] == ["caf\xe9"] * 2


def test_predictions_with_paths_from_the_working_folder_are_found_or_refused(tree, listing, tmp_path, monkeypatch):
    root = tree("new/1.png")
    (tmp_path / "far").mkdir()
    file = write(tmp_path / "far", "away/answers.csv", "path,label,confidence,name,error", "new/1.png,a,0.9,a,")
    with pytest.raises(TraitshotError, match="are not there"):
        index_data(file)
    monkeypatch.chdir(root)
    assert listing(file) == {(root / "new/1.png").as_posix(): ("a", "")}
    shutil.copytree(root / "new", file.parent / "new")
    with pytest.raises(TraitshotError, match="other photos from the working folder"):
        index_data(file)
