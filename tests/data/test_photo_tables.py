"""Tables of photos, as spreadsheets, competitions and labelling tools write them."""

import json
import shutil

import openpyxl
import pandas as pd
import pytest

from traitshot.core.errors import TraitshotError
from traitshot.data import sheets
from traitshot.data.index import index_data

FLAT = ["img/1.png", "img/2.png", "img/3.png"]
SORTED = ["a/1.png", "a/2.png", "b/1.png", "b/2.png"]


def write(root, name, *rows):
    (root / name).parent.mkdir(exist_ok=True)
    (root / name).write_text("\n".join(rows), encoding="utf-8")
    return root / name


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


@pytest.mark.parametrize(
    "files",
    [
        {"splits.csv": ["file,split", "a/1.png,train", "a/2.png,test", "b/1.png,train", "b/2.png,test"]},
        {"split.txt": ["a/1.png train", "a/2.png test", "b/1.png train", "b/2.png test"]},
        {"Eval/list_eval_partition.txt": ["a/1.png 0", "a/2.png 2", "b/1.png 0", "b/2.png 2"]},
        {"list_eval_partition.csv": ["image_id,partition", "a/1.png,0", "a/2.png,2", "b/1.png,0", "b/2.png,2"]},
        {"meta/train.txt": ["a/1", "b/1"], "meta/test.txt": ["a/2", "b/2"], "meta/labels.txt": ["a", "b"]},
        {"train.txt": ["a/1.png a", "b/1.png b"], "val.txt": ["a/2.png a", "b/2.png b"]},
        {"all.csv": ["path,label", *(f"{p},{p[0]}" for p in SORTED)], "train.csv": ["path", "a/1.png", "b/1.png"]}
        | {"test.csv": ["path", "a/2.png", "b/2.png"]},
    ],
)
def test_lists_of_splits_are_used(tree, listing, files):
    for name, rows in files.items():
        write(tree(*SORTED), name, *rows)
    assert listing(tree()) == {path: (path[0], "test" if "2" in path else "train") for path in SORTED}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", "day1/1.png a\nday1/2.png b\nday2/3.png a"),
        ("data.json", '{"day1/1.png": "a", "day1/2.png": "b", "day2/3.png": "a", "day2/4.png": null}'),
    ],
)
def test_a_plain_list_of_labels_is_used_whatever_it_is_called(tree, listing, name, text):
    expected = {"day1/1.png": ("a", ""), "day1/2.png": ("b", ""), "day2/3.png": ("a", "")}
    file = write(tree(*expected), name, text)
    assert listing(file) == listing(file.parent) == expected


@pytest.mark.parametrize("cell", ["?", "-", "\N{EM DASH}", "n/a", "#DIV/0!", "nan"])
def test_a_placeholder_is_no_label(tree, cell):
    file = write(tree(*FLAT), "labels.csv", "path,label", "img/1.png,a", "img/2.png,b", f"img/3.png,{cell}")
    assert index_data(file).unlabelled["path"].tolist() == ["img/3.png"]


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


@pytest.mark.parametrize(
    ("cells", "classes"),
    [("+ - nan", "+ -"), ("++ - ?", "++ -"), ("1+ - 2+", "1+ - 2+"), ("! ? %", "! ? %"), ("🐱 🐶 ?", "🐱 🐶")],
)
def test_signs_are_classes_only_among_their_like(tree, listing, cells, classes):
    file = write(tree(*FLAT), "labels.csv", "path,label", *map(",".join, zip(FLAT, cells.split(), strict=True)))
    assert [listing(file)[path][0] for path in sorted(listing(file))] == classes.split()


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


def test_a_test_table_goes_with_numbered_training_folders(tree, listing):
    root = write(
        tree("Train/0/1.png", "Train/1/1.png", "Test/1.png"), "Test.csv", "Path,ClassId", "Test/1.png,1"
    ).parent
    assert set(listing(root).values()) == {("0", "train"), ("1", "train"), ("1", "test")}


def test_a_roboflow_export_may_have_a_class_called_train(tree, listing):
    root = tree("train/1.jpg", "train/2.jpg", "train/3.jpg", "valid/1.jpg")
    header = "filename, Unlabeled, bus, train"
    write(root, "train/_classes.csv", header, "1.jpg, 0, 1, 0", "2.jpg, 0, 0, 1", "3.jpg, 1, 0, 0")
    write(root, "valid/_classes.csv", header, "1.jpg, 0, 0, 1")
    expected = {"train/1.jpg": ("bus", "train"), "train/2.jpg": ("train", "train"), "valid/1.jpg": ("train", "test")}
    assert listing(root) == expected


def test_hugging_face_metadata_in_each_split(tree, listing):
    root = tree("data/train/x/1.png", "data/test/1.png")
    write(root, "data/train/metadata.jsonl", json.dumps({"file_name": "x/1.png", "label": 3}))
    write(root, "data/test/metadata.csv", "file_name,label", "1.png,3")
    assert listing(root) == {"data/train/x/1.png": ("3", "train"), "data/test/1.png": ("3", "test")}


def task(image, *choices, **annotation):
    answers = [{"result": [{"type": "choices", "value": {"choices": [choice]}}], **annotation} for choice in choices]
    return {"id": 1, "data": {"image": image}, "annotations": answers, "predictions": []}


UPLOADS = ["/data/upload/3/0a1b2c3d-my_cat.png", "/data/upload/3/ffffffff-2.png", "/data/upload/3/12345678-3.png"]
MEDIA = [path.removeprefix("/data/") for path in UPLOADS]
STORAGE = [f"/storage-data/uploaded/?filepath={path}" for path in MEDIA]
LOCAL = [f"/data/local-files/?d=home/img/{name}" for name in ("my%20cat.png", "2.png", "3.png")]


@pytest.mark.parametrize("images", [UPLOADS, LOCAL, MEDIA, STORAGE])
@pytest.mark.parametrize("kind", ["JSON", "JSON-MIN", "CSV"])
def test_label_studio_exports(tree, listing, images, kind):
    root = tree("img/my cat.png", "img/2.png", "img/3.png")
    rows = pd.DataFrame(
        {"annotator": 1, "choice": ["a", "b", None], "id": [1, 2, 3], "image": images, "lead_time": 2.5}
    )
    file = root / f"project-3-at-2025-01-01.{'csv' if kind == 'CSV' else 'json'}"
    tasks = [task(images[0], "a", "a"), task(images[1], "b"), task(images[2], "b", was_cancelled=True)]
    file.write_text({"JSON": json.dumps(tasks), "JSON-MIN": rows.to_json(orient="records"), "CSV": rows.to_csv()}[kind])
    assert listing(file) == listing(root) == {"img/my cat.png": ("a", ""), "img/2.png": ("b", "")}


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


def test_typed_tables_keep_whole_numbers_and_absolute_paths(tree, listing, tmp_path):
    paths = [str(tree(*FLAT) / path) for path in FLAT]
    pd.DataFrame({"path": paths, "label": [10, 2.5, None]}).to_parquet(tmp_path / "list.parquet")
    assert listing(tmp_path / "list.parquet") == {paths[0]: ("10", ""), paths[1]: ("2.5", "")}


def test_both_forms_of_an_accent_are_one_label_and_find_one_file(tree, listing):
    file = write(tree("e\u0301.png", "1.png"), "list.csv", "path,label", "\xe9.png,caf\xe9", "1.png,cafe\u0301")
    assert [label for label, _ in listing(file).values()] == ["caf\xe9"] * 2


def test_a_table_beats_folders_that_are_not_classes(tree, listing):
    root = write(tree("x/1.png", "y/2.png", "y/3.png"), "labels.csv", "path,label", "x/1.png,a", "y/2.png,b").parent
    assert listing(root) == {"x/1.png": ("a", ""), "y/2.png": ("b", "")}
    assert {label for label, _ in listing(root, layout="folders").values()} == {"x", "y"}


def test_photos_that_a_table_omits_keep_their_class_folder(tree, listing):
    root = tree(*SORTED, "unsorted/1.png")
    write(root, "next.csv", "path,label,guess", "unsorted/1.png,B,a", "a/2.png,B,a")
    labels = {path: label for path, (label, _) in listing(root).items()}
    assert labels == {"a/1.png": "a"} | dict.fromkeys([*SORTED[1:], "unsorted/1.png"], "B")


def test_a_mistyped_test_photo_is_not_learned_from(tree, listing):
    rows = ["a/1.png,a,train", "a/22.png,a,test", "b/1.png,b,train", "b/2.png,b,test"]
    assert "a/2.png" not in listing(write(tree(*SORTED), "labels.csv", "path,label,split", *rows).parent)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("labels.csv", ["label,name", "a,apple", "b,bean"]),
        ("labels.csv", ["id,name", "1,apple", "2,bean"]),
        ("metadata.csv", ["file_name,text,width", *(f"{path},about {path},8" for path in SORTED)]),
        ("data.csv", ["file,kind,site", *(f"{path},kind {path[0]},x{path[2]}" for path in SORTED)]),
        ("answers.csv", ["path,label,confidence,name,error", *(f"{path},b,0.9,b," for path in SORTED)]),
        ("README.txt", ["Photos of beans.", "See a/1.png first."]),
        ("next.csv", ["path,label,guess", "a/1.png,,b"]),
        ("notes.csv", ['date,"unclosed']),
    ],
)
def test_other_tables_leave_class_folders_alone_and_are_said_to_be_ignored(tree, listing, name, rows):
    root = write(tree(*SORTED), name, *rows).parent
    assert listing(root) == {path: (path[0], "") for path in SORTED}
    assert list(index_data(root).readings[0].ignored.values()) == [[name]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("labels.csv", "path,label\na/1.png,foncé".encode("cp1252"), "labels.csv is not UTF-8"),
        ("photos.tsv", "path\tlabel\na/1.png\tx".encode("utf-16"), "photos.tsv is not UTF-8"),
        ("sheet.txt", "path\tlabel\na/1.png\tx".encode("utf-16"), "sheet.txt is not UTF-8"),
        ("splits.json", b'{"train": ["a/1.png"], "test": ["a/2.png"]}', "Cannot read .*splits.json"),
        ("train_test_split.txt", b"a/1.png 1\na/2.png 0", "split.txt, line 1: .* has the split '1'"),
        ("train_val_split.txt", b"a/1.png 1\na/2.png 0", "split.txt, line 1: .* has the split '1'"),
        ("x.csv", b"path,label,data_split\na/1.png,a,0\nb/1.png,b,1", "'data_split' has the split '0'"),
        ("x.csv", b"path,label\na/1.png,x\na/2.png,y\nb/1.png,x; y", "line 4: a photo has several labels, 'x', 'y'"),
        ("x.csv", b"path,label,Corrected label\na/1.png,a,\na/2.png,a,b", "'label' and 'Corrected label' disagree"),
        ("x.csv", b"path,label\na/1.png,1\na/2.png,1.0", "both '1' and '1.0'"),
        ("credits.csv", b"file,author\na/1.png,x\na/2.png,y\nb/1.png,x", "folders' names, or 'author' in"),
        ("notes.xml", b"<all><a f='a/1.png'/><a f='a/2.png'/></all>", "notes.xml seems to label the photos"),
        ("notes.yaml", b"x: [a/1.png, b/2.png]", "notes.yaml seems to label the photos"),
        ("notes.json", b'{"x": {"y": ["a/1.png", "b/2.png"]}}', "Cannot read .*notes.json"),
        ("imagelabels.mat", b"MATLAB", "imagelabels.mat seems to label the photos"),
        ("labels.csv", b"", "labels.csv is empty"),
        ("labels.xlsx", b"PK", "Cannot read .*labels.xlsx"),
        ("labels.ods", b"PK", "Save the sheet as .xlsx"),
        ("labels.json", b'{"a/1.png": {"x": 1}}', "not a list of records"),
        ("labels.json", b'[{"path": "a/1.png", "label": ' + b"[" * 50_000, "nested more than"),
        ("labels.csv", b"path,label\na/1.png,wing nut\na/2.png,Wing\xc2\xa0Nut", "both 'wing nut' and 'Wing Nut'"),
        ("labels.csv", b"path,label\na/1.png,a\na/2.png,aa\nb/1.png,b\nb/2.png,b", "labels.csv.* the label 'aa'"),
        ("labels.csv", b"path,label,split\na/1.png,a,fold1", "line 2: 'split' has the split 'fold1'"),
        ("x.csv", b"path,label,Usage\na/1.png,a,train\na/2.png,a,tset\nb/1.png,b,test", "line 3: .*'tset'"),
        ("x.csv", b"path,label,Usage\na/1.png,a,train\nb/1.png,b,later", "line 3: .*'later'"),
        ("x.csv", b"path,label,is_valid\na/1.png,a,False\nb/1.png,b,Ture", "line 3: .*'Ture'"),
        ("labels.csv", b"path,label\na/1.png,\nb/1.png,", "no label in any row"),
        ("labels.csv", b"path,kind,site\na/1.png,x,1\na/2.png,y,2\nb/1.png,y,2", "no column 'label'"),
        ("data.csv", b"path,kind\na/1.png,x\na/2.png,y\nb/1.png,y", "folders' names, or 'kind' in"),
        ("labels.csv", b"path,label\nc/1.png,a\nc/2.png,b", "such as 'c/1.png', are not there"),
        ("labels.csv", b"path,label\n1.png,x\n2.png,y", "could be 'a/1.png', 'b/1.png'"),
        ("_classes.csv", b"filename,x,y\na/1.png,1,1", "line 2: a photo has several labels, 'x', 'y'"),
        ("metadata.jsonl", b'{"file_name": "a/1.png", "label": ["x", "y"]}', "a photo has several labels, 'x', 'y'"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_faulty_table_in_a_folder_stops_the_run(tree, listing, name, content, message):
    root = tree(*SORTED)
    (root / name).write_bytes(content)
    with pytest.raises(TraitshotError, match=message):
        index_data(root)
    assert len(listing(root, exclude=[name])) == 4


def test_lists_of_splits_that_cannot_be_used_stop_the_run(tree):
    root = tree(*SORTED, "train_list.mat", "test_list.mat")
    with pytest.raises(TraitshotError, match=r"test_list\.mat seems to say which photos are for testing"):
        index_data(root)
    for name, paths in {
        "train1": SORTED[::2],
        "test1": SORTED[1::2],
        "train2": SORTED[1::2],
        "test2": SORTED[::2],
    }.items():
        write(root, f"{name}.txt", *paths)
    with pytest.raises(TraitshotError, match="split the photos in several ways"):
        index_data(root)


def test_two_tables_that_disagree_are_both_named(tree):
    for name, label in [("labels.csv", "a"), ("labels_old.csv", "b")]:
        write(tree("1.png"), name, "path,label", f"1.png,{label}")
    with pytest.raises(TraitshotError, match=r"labels.csv labels '1.png' as 'a', and .*labels_old.csv as 'b'"):
        index_data(tree())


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


def labelled(tree, cells):
    paths = [f"{number}.png" for number in range(len(cells))]
    pd.DataFrame({"path": paths, "label": cells}).to_csv(tree(*paths) / "list.csv", index=False)
    return tree() / "list.csv"


@pytest.mark.parametrize(
    "cells",
    [
        ["red blue", "red", "blue"],
        ["red blue", "blue green", "green red"],
        ["red;blue", "green"],
        ["red | blue", "green"],
        ["red, blue", "red", "blue"],
        ["red+blue", "red", "blue"],
        ["['red', 'blue']", "green"],
        ['[{"taxonomy": [["colour", "red"], ["colour", "blue"]]}]', "green"],
    ],
)
def test_a_cell_with_several_labels_is_never_a_class(tree, indexed, cells):
    file = labelled(tree, cells)
    with pytest.raises(TraitshotError, match=r"line 2: a photo has several labels, 'blue', 'red'. Add --multi-label"):
        index_data(file)
    photo = indexed(file, multi_label=True).images.set_index("path").loc["0.png"]
    assert (photo["label"], photo["labels"]) == ("blue", ("blue", "red"))


@pytest.mark.parametrize(
    "cells",
    [
        [f"{state} {fruit}" for state in ("ripe", "rotten", "green") for fruit in ("apple", "pear", "fig")],
        ["tench, Tinca tinca", "Pepper, bell", "Pepper, hot"],
        ["apple", "pie", "apple pie", "hot dog", "ice cream"],
    ],
)
def test_a_name_of_several_words_is_one_class(tree, listing, cells):
    assert {label for label, _ in listing(labelled(tree, cells)).values()} == set(cells)


@pytest.mark.parametrize(
    "rows",
    [
        ["path,a,b", "1,1,1", "2,1,1", "3,0,0"],
        ["path,label", "1,a", "1,b", "2,b", "2,a", "3,[]"],
    ],
)
def test_several_labels_may_be_columns_or_rows_and_a_photo_may_have_none(tree, indexed, rows):
    file = write(tree(*FLAT), "list.csv", *rows)
    images = indexed(file, multi_label=True).images.sort_values("path")
    assert images[["label", "labels"]].to_numpy().tolist() == [["a", ("a", "b")], ["a", ("a", "b")], ["", ()]]
    with pytest.raises(TraitshotError, match="--multi-label"):
        index_data(file)


def test_a_photo_on_which_annotators_disagree_is_skipped(tree):
    tasks = [task(FLAT[0], "a", "b"), task(FLAT[1], "a", "b"), task(FLAT[2], "a", "a")]
    index = index_data(write(tree(*FLAT), "export.json", json.dumps(tasks)))
    assert (index.images["path"].tolist(), set(index.skipped["reason"])) == (FLAT[2:], {"its annotators disagree"})
