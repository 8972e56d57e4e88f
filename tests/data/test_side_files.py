"""Tables and other files that lie in a folder of photos."""

import json
import shlex

import pytest

from tests.data.photo_lists import SORTED, write
from traitshot.core.errors import TraitshotError
from traitshot.data.index import index_data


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
        ("data.csv", ["file,kind,site", *(f"{path},kind {path[0]},x" for path in SORTED)]),
        ("files.txt", SORTED),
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
        ("data.csv", b"file,day,result\na/1.png,a,x\na/2.png,a,y\nb/1.png,b,x\nb/2.png,b,y", "or 'day', 'result' in"),
        ("labels.csv", b"path,species,ill\na/1.png,x,p\na/2.png,y,q\nb/1.png,y,p", "or 'species', 'ill' in"),
        ("good.txt", b"a/1.png\nb/2.png", "good.txt seems to label the photos"),
        ("labels.txt", b"x a/1.png\ny a/2.png", "labels.txt seems to label the photos"),
        ("out.manifest", b'{"ref": "s3://x/a/1.png"}\n{"ref": "s3://x/a/2.png"}', "out.manifest seems to label"),
        ("metadata.jsonl", b'{"file_name": "a/1.png", "objects": {"category": [1]}}', "under 'objects', seems to"),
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


def test_a_table_of_several_labellings_offers_each_column_and_each_pattern(tree, listing):
    leaves = {"fruit/apple/gala": "0, 0", "fruit/apple/fuji": "1, 0", "fruit/fig": "2, 1", "drink/tea/green": "3, 2"}
    root = tree(*(f"{split}/{leaf}/{n}.png" for split in ("train", "test", "icons") for leaf in leaves for n in "12"))
    for split in ("train", "test"):
        write(root, f"{split}.txt", *(f"{split}/{leaf}/{n}.png, {ids}" for leaf, ids in leaves.items() for n in "12"))
    write(root, "classes.csv", "Kind,Family,Icon", *(f"{leaf},{leaf[0]},/icons/{leaf}/1.png" for leaf in leaves))
    with pytest.raises(TraitshotError, match=r"train\.txt has no column 'label'") as refusal:
        index_data(root)
    offers = [shlex.split(line.partition("  (")[0]) for line in str(refusal.value).splitlines()[1:]]
    found = [listing(root, **{option[2:].replace("-", "_"): value}).values() for option, value in offers]
    classes = [" ".join(sorted({label for label, split in own if split == "test"})) for own in found]
    assert classes == ["0 1 2 3", "0 1 2", "drink fruit", "apple fig tea", "fig fuji gala green"]
    assert [len(own) for own in found] == [16] * 5


@pytest.mark.parametrize(("name", "text"), [("{}.txt", "{}"), ("{}.png.json", '{{"size": 8, "tags": ["{}"]}}')])
def test_labels_in_a_file_for_each_photo_are_not_passed_over(tree, listing, name, text):
    def noted(labels):
        for path, label in zip(SORTED, labels, strict=True):
            write(tree(), name.format(path.removesuffix(".png")), text.format(label))
        return tree(*SORTED)

    tree(*SORTED)
    with pytest.raises(TraitshotError, match="named after photos, seems to label the photos"):
        index_data(noted("xyxy"))
    assert len(listing(noted("xxyy"))) == 4


def test_captions_and_the_thumbnails_of_windows_leave_class_folders_alone(tree, listing):
    root = tree(*SORTED)
    (root / "a/Thumbs.db").write_bytes("1.png;2.png".encode("utf-16"))
    for path in SORTED:
        write(root, path.replace("png", "txt"), f"a photo of {path}")
        write(root, f"{path}.json", json.dumps({"title": path}))
    assert listing(root) == {path: (path[0], "") for path in SORTED}


def test_two_tables_that_disagree_are_both_named(tree):
    for name, label in [("labels.csv", "a"), ("labels_old.csv", "b")]:
        write(tree("1.png"), name, "path,label", f"1.png,{label}")
    with pytest.raises(TraitshotError, match=r"labels.csv labels '1.png' as 'a', and .*labels_old.csv as 'b'"):
        index_data(tree())
