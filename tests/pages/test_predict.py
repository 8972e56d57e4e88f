import shutil
from pathlib import Path

import pandas as pd
import pytest

from tests.samples import picture
from traitshot.data.index import index_data
from traitshot.labelling.sorting import folder_names, sort_photos


@pytest.fixture(scope="module")
def model(fitted, tmp_path_factory):
    fitted.save(folder := tmp_path_factory.mktemp("model"))
    return folder


@pytest.fixture(autouse=True)
def new(tmp_path, monkeypatch):
    """Two days' photos, with the same file names, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for day in (1, 2):
        (folder := Path(f"new/day{day}")).mkdir(parents=True)
        for name, colour in {"a": "red", "b": "green"}.items():
            picture(colour, 500 + day).save(folder / f"{name}.png")


def contents(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*.png")}


def counts(data):
    return index_data(Path(data)).images["label"].value_counts().to_dict()


@pytest.mark.parametrize("name", ["answers.csv", "out/deep/answers.tsv", "link/answers.jsonl", "out/answers.parquet"])
def test_a_table_can_be_written_again_and_fitted_from_any_folder(cli, model, name, tmp_path, monkeypatch):
    Path("far/away").mkdir(parents=True)
    Path("link").symlink_to("far/away")
    Path("new/broken.jpg").write_text("no")
    cli("predict", model, "new", "-o", name, "--top", 2, "--reject-unknown")
    cli("predict", model, "new", "-o", name)
    monkeypatch.chdir("far")
    assert counts(tmp_path / name) == {"red": 2, "green": 2}


def test_paths_stay_as_given_beside_the_table(cli, model):
    cli("predict", model, "new/day1/a.png", "-o", "answers.csv")
    assert pd.read_csv("answers.csv")["path"].tolist() == ["new/day1/a.png"]


@pytest.mark.parametrize(
    "content",
    [
        "path,label\nnew/day1/a.png,red\n",
        "path,label,guess\nnew/day1/a.png,red,red\n",
        "path,label,confidence,name,error\nnew/day1/a.png,blue,0.9,red,\n",
        "path,label,confidence,name,unknown,error\nnew/day1/a.png,pink,,none of these,True,\n",
        "path,label,confidence,name,error,notes\nnew/day1/a.png,red,0.9,red,,checked\n",
        "\udcff not a table",
    ],
)
def test_a_file_with_someones_work_needs_force(cli, model, content):
    (file := Path("labels.csv")).write_text(content, errors="surrogateescape")
    with pytest.raises(SystemExit, match="may hold your own work"):
        cli("predict", model, "new", "-o", file)
    assert file.read_text(errors="surrogateescape") == content
    cli("predict", model, "new", "-o", file, "--force")
    assert len(pd.read_csv(file)) == 4


def test_no_readable_photo_is_an_error(cli, model):
    Path("broken.jpg").write_text("no")
    with pytest.raises(SystemExit, match=r"No photo could be read.*broken\.jpg"):
        cli("predict", model, "broken.jpg", "-o", "answers.csv")
    assert not Path("answers.csv").exists()


@pytest.mark.parametrize("folder", ["sorted", "new/sorted"])
def test_sorting_copies_and_a_rerun_keeps_corrections(cli, model, folder):
    before = contents("new")
    cli("predict", model, "new", "--sort-into", folder)
    assert contents(folder) == {
        "red/a.png": before["day1/a.png"],
        "red/a (2).png": before["day2/a.png"],
        "green/b.png": before["day1/b.png"],
        "green/b (2).png": before["day2/b.png"],
    }
    shutil.move(f"{folder}/red/a.png", f"{folder}/green/moved.png")
    corrected = contents(folder)
    assert "1 of them under another class" in cli("predict", model, "new", "--sort-into", folder).err
    assert contents(folder) == corrected
    assert contents("new").items() >= before.items()
    assert counts(folder) == {"red": 1, "green": 3}


def test_unsafe_labels_stay_inside_the_folder_and_apart():
    labels = ["../up", "a/b", "a_b", "A_B", ".", "nul", "to do", "test", "train", "é" * 200, None]
    for number in range(len(labels)):
        picture("blue", number).save(f"{number}.png")
    table = pd.DataFrame({"label": labels, "error": ""})
    sort_photos([f"{number}.png" for number in table.index], table, labels[:-1], Path("sorted"))
    assert len(contents("sorted")) == len(labels)
    assert "unsorted/10.png" in contents("sorted")
    assert [label for label, name in folder_names(labels[:-1]).items() if name == label] == ["a_b", "train"]
    assert list(counts("sorted").values()) == [1] * 10


def test_the_photos_of_an_archive_are_sorted_too(cli, model):
    cli("predict", model, shutil.make_archive("new", "zip", "new"), "--sort-into", "sorted")
    assert contents("sorted")["red/a.png"] == contents("new")["day1/a.png"]


def test_a_folder_is_not_sorted_into_itself(cli, model):
    with pytest.raises(SystemExit, match="into itself"):
        cli("predict", model, "new", "--sort-into", "new/../new")
