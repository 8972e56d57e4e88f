"""Tables of photos as spreadsheets and competitions write them, and the roles of their columns."""

import openpyxl
import pandas as pd
import pytest

from tests.data.photo_lists import FLAT, SORTED, write
from traitshot.core.errors import TraitshotError
from traitshot.data import sheets
from traitshot.data.index import index_data


def test_a_table_as_a_spreadsheet_saves_it(tree, listing):
    root = tree(*FLAT)
    rows = ["\ufeffFile name;Class;Set", r".\img\1.png;007;Train", "IMG/2.PNG;NA;TEST", "img/3.png;;", "img/4.png;007;"]
    file = write(root, "my photos.csv", *rows)
    assert listing(file) == listing(root) == {"img/1.png": ("007", "train"), "img/2.png": ("NA", "test")}
    index = index_data(root)
    assert index.skipped.to_numpy().tolist() == [["img/4.png", "007", "no such file"]]
    assert index.unlabelled["path"].tolist() == ["img/3.png"]


@pytest.mark.parametrize(
    "rows",
    [
        ["image_id,label", "1,a", "2,a", "3,b"],
        ["Here it is:", "```csv", "path,label", "img/1.png,a", "img/2.png,a", "img/3.png,b", "```"],
        ["id,labels", "1,['a']", "2,['a']", "3,['b']"],
        ["path,label", "img/1.png,a", "img/2.png,a", "img/3.png,b", "Total,3"],
        ["id,breed", "1,a", "2,a", "3,b"],
        ["Bild;Sorte", "1.png;a", "2.png;a", "3.png;b"],
        ["Image,Id", "1.png,a", "2.png,a", "3.png,b"],
        ["1.png,a", "2.png,a", "3.png,b"],
        ["filename, a, b", "1.png, 1, 0", "2.png, 1.0, 0", "3.png, 0, 1"],
        ["filename,filepath,labels", "1.png,img/1.png,a", "2.png,img/2.png,a", "3.png,img/3.png,b"],
        ["path,label", r"C:\me\img\1.png,a", "/content/img/2.png,a", "s3://bucket/img/3.png?key=1,b"],
        ["path,label,dataset,fold", "img/1.png,a,vienna,0", "img/2.png,a,graz,1", "img/3.png,b,graz,2"],
        ["path,label,confidence,name,error", "img/1.png,a,1,A,", "img/2.png,a,1,A,", "img/3.png,b,1,B,"],
    ],
)
def test_the_ways_of_listing_photos_read_alike(tree, listing, rows):
    file = write(tree(*FLAT), "labels.csv", *rows)
    assert listing(file) == listing(file.parent) == dict(zip(FLAT, [("a", ""), ("a", ""), ("b", "")], strict=True))
    assert index_data(file).skipped.empty


@pytest.mark.parametrize(
    ("header", "train", "test"),
    [
        ("split", "train", "test"),
        ("Usage", "Training", "PublicTest"),
        ("data set", "train", "valid"),
        ("whatever", "TRAIN", "holdout"),
        ("is_valid", "False", "True"),
        ("is_training_image", "1", "0"),
        ("is_valid", "FALSCH", "WAHR"),
        ("Test?", "no", "yes"),
        ("in_test_set", "0", "1"),
        ("use for training", "yes", "no"),
        ("part", "tr", "te"),
    ],
)
def test_a_split_column_beside_class_folders_is_used(tree, listing, header, train, test):
    rows = [f"{path},{path[0]},{test if '2' in path else train}" for path in SORTED]
    root = write(tree(*SORTED), "data.csv", f"path,label,{header}", *rows).parent
    assert listing(root) == {path: (path[0], "test" if "2" in path else "train") for path in SORTED}


def test_a_column_called_invalid_is_no_split(tree, listing):
    file = write(tree(*FLAT), "labels.csv", "path,valid,invalid", "img/1.png,1,0", "img/2.png,0,1")
    assert listing(file) == {"img/1.png": ("valid", ""), "img/2.png": ("invalid", "")}


def test_a_tables_paths_may_carry_the_split(tree, listing):
    expected = {"x/train/1.png": ("a", "train"), "x/test_images/1.png": ("a", "test")}
    file = write(tree(*expected), "list.csv", "path,label", *(f"{path},a" for path in expected))
    assert listing(file) == listing(file.parent) == expected


def test_a_folder_that_is_the_class_or_that_all_share_is_no_split(tree, listing):
    root = tree("test/1.png", "test/2.png", "control/1.png")
    file = write(root, "list.csv", "path,label", "test/1.png,test", "control/1.png,control")
    assert {split for _, split in listing(file).values()} == {""}
    tree("strip/1.png", "test_strip/1.png")
    write(root, "list.csv", "path,label", "strip/1.png,strip", "test_strip/1.png,test_strip")
    assert {split for _, split in listing(file).values()} == {""}
    assert listing(write(root, "list.csv", "path,label", "test/2.png,a")) == {"test/2.png": ("a", "")}


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tree, listing):
    root, workbook = tree("day1/1.png", "day2/2.png", "~$labels.xlsx"), openpyxl.Workbook()
    workbook.active.append(["Notes on the photos"])
    sheet = workbook.create_sheet()
    for row in [["My photos"], [], ["File", "Class"], ["day1/1.png", 7], [], ["day2/2.png", "b "]]:
        sheet.append(row)
    workbook.save(root / "labels.xlsx")
    assert listing(root) == listing(root / "labels.xlsx") == {"day1/1.png": ("7", ""), "day2/2.png": ("b", "")}
    workbook.copy_worksheet(sheet)
    workbook.save(root / "labels.xlsx")
    with pytest.raises(TraitshotError, match="each of the sheets"):
        index_data(root)


def test_a_table_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 3)
    with pytest.raises(TraitshotError, match="limit of 3 rows"):
        index_data(write(tmp_path, "list.csv", "path,label", *['"never parsed'] * 5))


def test_merged_cells_give_each_of_their_rows_the_label(tree, listing):
    root, workbook = tree(*FLAT), openpyxl.Workbook()
    for row in [["My photos"], ["path", "label"], *zip(FLAT, ["a", None, "b"], strict=True)]:
        workbook.active.append(row)
    workbook.active.merge_cells("A1:B1")
    workbook.active.merge_cells("B3:B4")
    workbook.save(root / "labels.xlsx")
    assert [label for label, _ in listing(root).values()] == ["a", "a", "b"]


def test_options_name_the_columns(tree, indexed):
    rows = ["Bild;Vorschau;Art;label;Wer", *(f"{p};{FLAT[0]};{'aab'[n]};x;p{n // 2}" for n, p in enumerate(FLAT))]
    root = write(tree(*FLAT), "liste.csv", *rows).parent
    images = indexed(root, path_column="bild", label_column="Art", group_column="WER").images
    assert images[["label", "given_group"]].to_numpy().tolist() == [["a", "p0"], ["a", "p0"], ["b", "p1"]]
    with pytest.raises(TraitshotError, match="--path-column"):
        indexed(root)
    with pytest.raises(TraitshotError, match="group column 'patient' heads no column"):
        indexed(root, path_column="bild", group_column="patient")


@pytest.mark.parametrize(
    ("columns", "taken"),
    [
        ({"patient": "11223344", "camera": "xyxyxyxy", "size": "12345678"}, "11223344"),
        ({"group": "12121212", "patient": "11223344"}, "12121212"),
        ({"date": "11222233"}, ""),
        ({"code": "11112222"}, ""),
        ({"patient": "11223344", "visit": "12334566"}, ""),
    ],
)
@pytest.mark.parametrize("has_labels", [True, False])
def test_the_one_column_that_nests_in_the_classes_gives_the_groups(tree, capsys, columns, taken, has_labels):
    paths = [f"{'ab'[number // 4]}/{number}.png" for number in range(8)]
    table = pd.DataFrame({"path": paths, "label": [path[0] for path in paths]} | {k: [*v] for k, v in columns.items()})
    if not has_labels and list(columns) in (["patient", "camera", "size"], ["group", "patient"]):
        table = table[["path", next(iter(columns))]]
    table.to_csv(tree(*paths) / "metadata.csv", index=False)
    assert "".join(index_data(tree()).images["given_group"]) == taken
    assert ("same 'patient'" in capsys.readouterr().err) == (taken == "11223344")


def test_a_column_that_the_patterns_classes_repeat_is_no_group(tree, indexed):
    paths = [f"{kind}/{number}.png" for kind in ("a/w", "a/x", "b/y", "b/z") for number in range(2)]
    root = write(tree(*paths), "data.csv", "path,code", *(f"{path},{path[2]}" for path in paths)).parent
    assert set(indexed(root, pattern="*/{label}/*").images["given_group"]) == {""}


def test_a_column_that_may_join_photos_across_classes_is_named(tree, capsys):
    rows = [f"{number}.png,{'ab'[number % 2]},p{number // 2},{'mf'[number // 4]}" for number in range(6)]
    index_data(write(tree(*(row[:5] for row in rows)), "list.csv", "path,label,patient,sex", *rows))
    assert "such as 'patient' joins related photos" in capsys.readouterr().err
