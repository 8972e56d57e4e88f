import json
import re
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from traitshot.core.errors import TraitshotError
from traitshot.data import parquet
from traitshot.data.classes import class_table
from traitshot.data.images import digest_of
from traitshot.data.index import index_data
from traitshot.data.layouts import list_entries
from traitshot.data.reader import DataReader


def listing(data):
    """Path to (label, split), once the reader has been shown to find every indexed image."""
    images, read = index_data(data).images, DataReader(data)
    assert [digest_of(read(path)) for path in images["path"]] == images["digest"].tolist()
    return {path: (label, split) for path, label, split, *_ in images.itertuples(index=False)}


def write_hub_file(file, contents, labels, names=("cat", "dog"), column="label"):
    features = {"image": {"_type": "Image"}, column: {"names": names, "_type": "ClassLabel"}}
    table = pa.table({"image": [{"bytes": content, "path": "x.png"} for content in contents], column: labels})
    file.parent.mkdir(parents=True, exist_ok=True)
    described = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(described), file, row_group_size=2)


def test_sub_folders_belong_to_their_class_and_loose_images_to_none(tree):
    root = tree("cat/1.jpg", "cat/indoor/1.jpg", "猫 dog/1.jpg", "cover.jpg")
    assert listing(root) == {
        "cat/1.jpg": ("cat", ""),
        "cat/indoor/1.jpg": ("cat", ""),
        "猫 dog/1.jpg": ("猫 dog", ""),
    }
    assert index_data(root).skipped["path"].tolist() == ["cover.jpg"]


def test_one_class_with_sub_folders_stays_one_class(tree):
    assert set(listing(tree("cat/indoor/1.jpg", "cat/outdoor/1.jpg")).values()) == {("cat", "")}


@pytest.mark.parametrize(
    "splits",
    [
        {"train": "train", "val": "val", "test": "test"},
        {"Training": "train", "Testing": "test"},
        {"train": "train", "valid": "test"},
        {"seg_train": "train", "seg_test": "test"},
        {"test": "test"},
    ],
)
def test_split_folders_and_val_standing_in_for_test(tree, splits):
    expected = {f"{folder}/{label}/1.png": (label, split) for folder, split in splits.items() for label in "ab"}
    assert listing(tree(*expected)) == expected


def test_an_unlabelled_test_folder_gives_way_to_val(tree):
    found = listing(tree("train/a/1.png", "val/a/1.png", "test/1.png"))
    assert found == {"train/a/1.png": ("a", "train"), "val/a/1.png": ("a", "test")}


@pytest.mark.parametrize(
    "paths",
    [
        ["train/1.png", "bus/1.png"],
        ["train/steam/1.png", "bus/1.png", "car/1.png"],
        ["train_station/1.png", "test_tube/1.png"],
    ],
)
def test_classes_that_sound_like_splits_stay_classes(tree, paths):
    assert listing(tree(*paths)) == {path: (path.split("/")[0], "") for path in paths}


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["train/1.png", "test/1.png"], "hold images but no classes"),
        (["train/a/1.png", "holdout/a/1.png"], "could be splits or classes"),
        (["1.png", "2.png"], "has a label"),
        (["a/notes.txt"], "no images"),
        ([], "does not exist"),
    ],
)
def test_a_folder_that_is_no_data_set_says_why(tree, paths, message):
    with pytest.raises(TraitshotError, match=message):
        index_data(tree(*paths))


COOP = [
    (
        "caltech101",
        "Caltech101",
        "101_ObjectCategories/",
        "Faces/image_000{}.jpg",
        ["face", "car_side", "yin_yang"],
    ),
    ("pets", "OxfordPets", "images/", "Abyssinian_{}.jpg", ["abyssinian", "shiba_inu", "pug"]),
    (
        "cars",
        "StanfordCars",
        "",
        "cars_train/0000{}.jpg",
        ["2012 Acura RL Sedan", "2012 McLaren MP4-12C Coupe", "2012 Ram C/V Cargo Van Minivan"],
    ),
    (
        "flowers102",
        "OxfordFlowers",
        "jpg/",
        "image_0000{}.jpg",
        ["pink primrose", "colt's foot", "globe-flower"],
    ),
    ("food101", "Food101", "images/", "apple_pie/{}.jpg", ["apple_pie", "pad_thai", "pho"]),
    (
        "sun397",
        "SUN397",
        "SUN397/",
        "a/abbey/sun_{}.jpg",
        ["abbey", "outdoor apartment_building", "shop bakery"],
    ),
    ("dtd", "DescribableTextures", "images/", "banded/banded_000{}.jpg", ["banded", "polka-dotted", "woven"]),
    (
        "eurosat",
        "EuroSAT",
        "2750/",
        "Forest/Forest_{}.jpg",
        ["Annual Crop Land", "Forest", "Highway or Road", "River", "Sea or Lake"],
    ),
    (
        "ucf101",
        "UCF101",
        "UCF-101-midframes/",
        "Yo_Yo/v_YoYo_g0{}_c01.jpg",
        ["Apply_Eye_Makeup", "Tai_Chi", "Yo_Yo"],
    ),
]


@pytest.mark.parametrize(("dataset", "title", "folder", "pattern", "names"), COOP, ids=[row[0] for row in COOP])
def test_coop_sets_are_found_and_recognised(tree, dataset, title, folder, pattern, names):
    content = {
        split: [[pattern.format(f"{part}{number}"), number, name] for number, name in enumerate(names)]
        for part, split in enumerate(["train", "val", "test"])
    }
    expected = {folder + path: (name, split) for split, rows in content.items() for path, _, name in rows}
    root = tree(*expected, "annotations/trimaps/1.png")
    file = root / f"split_zhou_{title}.json"
    file.write_text(json.dumps(content))
    assert listing(root) == listing(file) == expected
    assert set(class_table(names)["dataset"]) == {dataset}


def test_coop_classes_with_one_name_stay_apart(tree):
    file = tree("1.png", "2.png") / "split.json"
    file.write_text(json.dumps({"train": [["1.png", 0, "crane"], ["2.png", 1, "crane"]]}))
    assert listing(file) == {"1.png": ("crane (0)", "train"), "2.png": ("crane (1)", "train")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a CoOp"),
        ("[1]", "not a CoOp"),
        ("{}", "no images"),
        ('{"train": [["x.png", 0, "a"]]}', "Unpack"),
    ],
)
def test_a_faulty_coop_file_says_why(tree, text, message):
    file = tree("images/1.png") / "split.json"
    file.write_text(text)
    with pytest.raises(TraitshotError, match=message):
        index_data(file)


@pytest.mark.parametrize("folder", ["", "data/"])
def test_aircraft_lists(tree, folder):
    rows = {"train": ("0034309", "Cessna 172"), "val": ("0056978", "F/A-18"), "test": ("1514522", "707-320")}
    expected = {f"{folder}images/{image}.jpg": (variant, split) for split, (image, variant) in rows.items()}
    root = tree(*expected)
    for split, (image, variant) in rows.items():
        (root / f"{folder}images_variant_{split}.txt").write_text(f"{image} {variant}\n")
    assert listing(root) == expected
    assert set(class_table(variant for _, variant in rows.values())["dataset"]) == {"aircraft"}


def test_imagenet_v2_and_sketch_share_imagenets_labels(tree):
    numbered = {0: "n01440764", 2: "n01484850", 10: "n01530575", 999: "n15075141"}
    original = {
        f"images/{folder}/{wnid}/1.JPEG": (wnid, split)
        for folder, split in [("train", "train"), ("val", "test")]
        for wnid in numbered.values()
    }
    v2 = {f"imagenetv2-matched-frequency-format-val/{n}/1.jpeg": (wnid, "test") for n, wnid in numbered.items()}
    sketch = {f"images/{wnid}/sketch_0.JPEG": (wnid, "test") for wnid in numbered.values()}
    for name, expected in [("imagenet", original), ("imagenetv2", v2), ("imagenet-sketch", sketch)]:
        root = tree(*(f"{name}/{path}" for path in expected)) / name
        (root / "classnames.txt").write_text("n01440764 tench\n")
        assert listing(root) == expected
    unpacked = tree() / "imagenetv2/imagenetv2-matched-frequency-format-val"
    assert listing(unpacked)["10/1.jpeg"] == ("n01530575", "test")


def test_other_numbered_folders_keep_their_numbers(tree):
    assert listing(tree("0/1.png", "1/1.png")) == {"0/1.png": ("0", ""), "1/1.png": ("1", "")}


def test_a_table_as_a_spreadsheet_saves_it(tree):
    root = tree("img/1.png", "img/2.png", "img/3.png")
    rows = [
        "File name;Class;Set",
        r".\img\1.png;007;Train",
        "img/2.png;NA;TEST",
        "img/3.png;;",
        "img/4.png;007;train",
    ]
    (root / "labels.csv").write_text("\r\n".join(rows), encoding="utf-8-sig")
    assert listing(root / "labels.csv") == listing(root) == {"img/1.png": ("007", "train"), "img/2.png": ("NA", "test")}
    skipped = index_data(root).skipped
    assert skipped["path"].tolist() == ["img/3.png", "img/4.png"]
    assert [reason[:12] for reason in skipped["reason"]] == ["no label: no", "no such file"]


def test_a_parquet_table_with_absolute_paths_and_numbers_for_labels(tree, tmp_path):
    image = str(tree("1.png") / "1.png")
    pd.DataFrame({"path": [image], "label": [3]}).to_parquet(tmp_path / "list.parquet")
    assert listing(tmp_path / "list.parquet") == {image: ("3", "")}


def test_whole_numbers_in_a_column_with_a_gap_stay_whole(tmp_path):
    pd.DataFrame({"path": ["a", "b", "c"], "label": [10, 2.5, None]}).to_parquet(tmp_path / "list.parquet")
    assert [entry.label for entry in list_entries(tmp_path / "list.parquet")] == ["10", "2.5", ""]


def test_both_forms_of_an_accent_are_one_label_and_paths_keep_theirs(tmp_path):
    (tmp_path / "list.csv").write_bytes("path,label\n\xe9.png,caf\xe9\ne\u0301.png,cafe\u0301\n".encode())
    assert list_entries(tmp_path / "list.csv") == [("\xe9.png", "caf\xe9", ""), ("e\u0301.png", "caf\xe9", "")]


def test_a_table_beside_class_folders_does_not_replace_them(tree):
    root = tree("a/1.png", "b/1.png")
    (root / "labels.csv").write_text("path,label\na/1.png,a\n")
    assert listing(root) == {"a/1.png": ("a", ""), "b/1.png": ("b", "")}


def test_an_unknown_split_is_named(tree):
    file = tree("1.png") / "list.csv"
    file.write_text("path,label,split\n1.png,a,fold1\n")
    with pytest.raises(TraitshotError, match="fold1"):
        index_data(file)


@pytest.mark.parametrize(("folder", "column"), [("", "fine_label"), ("data/", "label"), ("data/", "species")])
def test_hugging_face_parquet(tmp_path, new_png, folder, column):
    train, test = f"{folder}train-00000-of-00001.parquet", f"{folder}validation-00000-of-00001.parquet"
    write_hub_file(tmp_path / train, [new_png(), None, new_png()], [0, 0, 1], column=column)
    write_hub_file(tmp_path / test, [new_png(), new_png()], [1, -1], column=column)
    assert listing(tmp_path) == {
        f"{train}#0": ("cat", "train"),
        f"{train}#2": ("dog", "train"),
        f"{test}#0": ("dog", "test"),
    }
    assert index_data(tmp_path).skipped["path"].tolist() == [f"{test}#1", f"{train}#1"]
    assert list(listing(tmp_path / test)) == ["validation-00000-of-00001.parquet#0"]


def test_two_hugging_face_subsets_are_not_mixed(tmp_path, new_png):
    for subset in ("full", "cropped"):
        write_hub_file(tmp_path / subset / "train.parquet", [new_png()], [0])
    with pytest.raises(TraitshotError, match="'cropped', 'full'"):
        index_data(tmp_path)


def test_a_damaged_parquet_file_is_named(tmp_path):
    (tmp_path / "train.parquet").write_text("version https://git-lfs.github.com/spec/v1")
    with pytest.raises(TraitshotError, match=re.escape("train.parquet as Parquet")):
        index_data(tmp_path)


def test_damage_behind_a_sound_parquet_footer_is_named(tmp_path, new_png):
    file = tmp_path / "train.parquet"
    pq.write_table(pa.table({"label": ["cat"], "image": [new_png()]}), file)
    file.write_bytes(b"PAR1" + b"\xff" * 16 + file.read_bytes()[20:])
    with pytest.raises(TraitshotError, match=re.escape("train.parquet as Parquet")):
        list_entries(file)


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
def test_a_column_of_plain_bytes_holds_images(tmp_path, new_png, kind):
    file, content = tmp_path / "train.parquet", new_png()
    pq.write_table(pa.table({"image": pa.array([content], kind), "label": ["cat"]}), file)
    assert [DataReader(file)(entry.path) for entry in list_entries(file)] == [content]


def test_parquet_rows_are_read_from_many_threads_in_bounded_memory(tmp_path, monkeypatch):
    contents = [bytes([row]) * 100_000 for row in range(40)]
    write_hub_file(tmp_path / "all.parquet", contents, [0] * 40)
    monkeypatch.setattr(parquet, "CACHE_BYTES", 500_000)
    read, order = DataReader(tmp_path), [row * 7 % 40 for row in range(80)]
    before = pa.total_allocated_bytes()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [f"all.parquet#{row}" for row in order])) == [contents[row] for row in order]
    assert pa.total_allocated_bytes() - before < 1_500_000


def test_labels_in_a_table_that_differ_only_by_case_are_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("path,label\na.png,wing nut\nb.png,Wing\u00a0Nut\n", encoding="utf-8")
    with pytest.raises(TraitshotError, match="both 'wing nut' and 'Wing Nut'"):
        index_data(tmp_path / "labels.csv")


def test_a_table_that_contradicts_the_sub_folders_is_not_passed_over(tree):
    root = tree("2023/1.png", "2024/2.png")
    (root / "labels.csv").write_text("path,label\n2023/1.png,a\n2024/2.png,b\n")
    with pytest.raises(TraitshotError, match="Give the table as the data"):
        index_data(root)
