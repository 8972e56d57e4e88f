"""The layouts of published data sets."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from traitshot.core.errors import TraitshotError
from traitshot.data import parquet
from traitshot.data.archives import unpacked_sizes
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.sources import Sources


def write_hub_file(file, contents, labels, names=("cat", "dog"), column="label"):
    features = {"image": {"_type": "Image"}, column: {"names": names, "_type": "ClassLabel"}}
    table = pa.table({"image": [{"bytes": content, "path": "x.png"} for content in contents], column: labels})
    file.parent.mkdir(parents=True, exist_ok=True)
    described = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(table.replace_schema_metadata(described), file, row_group_size=2)


@pytest.mark.parametrize(
    ("title", "folder", "pattern", "names"),
    [
        ("Caltech101", "101_ObjectCategories/", "Faces/image_000{}.jpg", ["face", "car_side", "yin_yang"]),
        ("OxfordPets", "images/", "Abyssinian_{}.jpg", ["abyssinian", "shiba_inu", "pug"]),
        ("StanfordCars", "", "cars_train/0000{}.jpg", ["2012 Acura RL Sedan", "2012 Ram C/V Cargo Van Minivan"]),
        ("SUN397", "SUN397/", "a/abbey/sun_{}.jpg", ["abbey", "outdoor apartment_building"]),
    ],
)
def test_coop_sets_find_their_image_folder(tree, listing, title, folder, pattern, names):
    content = {
        split: [[pattern.format(f"{part}{number}"), number, name] for number, name in enumerate(names)]
        for part, split in enumerate(["train", "val", "test"])
    }
    expected = {folder + path: (name, split) for split, rows in content.items() for path, _, name in rows}
    root = tree(*expected, "annotations/trimaps/1.png")
    file = root / f"split_zhou_{title}.json"
    file.write_text(json.dumps(content))
    assert listing(root) == listing(file) == expected


def test_coop_classes_with_one_name_stay_apart(tree, listing):
    file = tree("1.png", "2.png") / "split.json"
    file.write_text(json.dumps({"train": [["1.png", 0, "crane"], ["2.png", 1, "crane"]]}))
    assert listing(file) == {"1.png": ("crane (0)", "train"), "2.png": ("crane (1)", "train")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not a CoOp"),
        ("[1]", "not a list of records"),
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
def test_aircraft_lists(tree, listing, folder):
    rows = {"train": ("0034309", "Cessna 172"), "val": ("0056978", "F/A-18"), "test": ("1514522", "707-320")}
    expected = {f"{folder}images/{image}.jpg": (variant, split) for split, (image, variant) in rows.items()}
    root = tree(*expected)
    for split, (image, variant) in rows.items():
        (root / f"{folder}images_variant_{split}.txt").write_text(f"{image} {variant}\n")
    assert listing(root) == expected


def test_cub_lists_hold_out_its_test_photos(tree, listing):
    rows = {"001.Auk/a.jpg": 1, "001.Auk/b.jpg": 0, "002.Tern/a.jpg": 0, "002.Tern/b.jpg": 1}
    root = tree(*(f"CUB/images/{path}" for path in rows))
    (root / "CUB/images.txt").write_text("".join(f"{number} {path}\n" for number, path in enumerate(rows)))
    flags = root / "CUB/train_test_split.txt"
    flags.write_text("".join(f"{number} {flag}\n" for number, flag in enumerate(rows.values())))
    assert listing(root) == {f"CUB/images/{path}": (path[:-6], ("test", "train")[flag]) for path, flag in rows.items()}
    flags.write_text("0 1\n")
    with pytest.raises(TraitshotError, match="no 0 or 1 for photo '1'"):
        index_data(root)


def test_imagenet_v2_and_sketch_share_imagenets_labels(tree, listing):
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


@pytest.mark.parametrize(("folder", "column"), [("", "fine_label"), ("data/", "label"), ("data/", "species")])
def test_hugging_face_parquet(tmp_path, listing, new_png, folder, column):
    train, test = f"{folder}train-00000-of-00001.parquet", f"{folder}validation-00000-of-00001.parquet"
    write_hub_file(tmp_path / train, [new_png(), None, new_png()], [0, 0, 1], column=column)
    write_hub_file(tmp_path / test, [new_png(), new_png()], [1, -1], column=column)
    assert listing(tmp_path) == {
        f"{train}#0": ("cat", "train"),
        f"{train}#2": ("dog", "train"),
        f"{test}#0": ("dog", "test"),
    }
    assert index_data(tmp_path).skipped["path"].tolist() == [f"{train}#1"]
    assert index_data(tmp_path).unlabelled["path"].tolist() == [f"{test}#1"]
    assert list(listing(tmp_path / test)) == ["validation-00000-of-00001.parquet#0"]


@pytest.mark.parametrize("cells", [["a; b", "a", "[]", None], [["a", "b"], ["a"], [], None]])
def test_a_cell_beside_an_image_is_read_as_a_tables_is(tmp_path, indexed, new_png, cells):
    pq.write_table(pa.table({"image": [new_png() for _ in cells], "label": cells}), tmp_path / "all.parquet")
    with pytest.raises(TraitshotError, match="Add --multi-label"):
        index_data(tmp_path)
    index = indexed(tmp_path, multi_label=True)
    assert (sorted(index.images["labels"]), len(index.unlabelled)) == ([(), ("a",), ("a", "b")], 1)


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
        index_data(file)


@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary_view()], ids=str)
def test_a_column_of_plain_bytes_holds_images(tmp_path, new_png, kind):
    file, content = tmp_path / "train.parquet", new_png()
    pq.write_table(pa.table({"image": pa.array([content], kind), "label": ["cat"]}), file)
    assert [DataReader(file)(path) for path in index_data(file).images["path"]] == [content]


def test_parquet_rows_are_read_from_many_threads_in_bounded_memory(tmp_path, monkeypatch):
    contents = [bytes([row]) * 100_000 for row in range(40)]
    write_hub_file(tmp_path / "all.parquet", contents, [0] * 40)
    monkeypatch.setattr(parquet, "CACHE_BYTES", 500_000)
    read, order = DataReader(tmp_path), [row * 7 % 40 for row in range(80)]
    before = pa.total_allocated_bytes()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [f"all.parquet#{row}" for row in order])) == [contents[row] for row in order]
    assert pa.total_allocated_bytes() - before < 1_500_000


def test_a_parquet_row_without_bytes_is_read_from_its_path(tree, listing):
    root = tree("1.png")
    image = pa.array([{"path": "1.png"}], pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    pq.write_table(pa.table({"image": image, "label": ["cat"]}), root / "train.parquet")
    assert listing(root) == {"train.parquet#0": ("cat", "train")}


def test_a_zip_is_read_as_its_folder(tree, listing, tmp_path):
    root = tree("train/猫/1.png", "train/b/1.png", "test/b/1.png")
    archive = Path(shutil.make_archive(tmp_path / "photos", "zip", root))
    assert listing(archive) == listing(root)
    sources = Sources(archive)
    assert sources.read(sources.paths[0]) == (root / Path(sources.paths[0]).relative_to(archive)).read_bytes()
    assert (len(unpacked_sizes(prune=1)), unpacked_sizes(prune=0)) == (1, [])
    archive.write_bytes(archive.read_bytes()[:200])
    with pytest.raises(TraitshotError, match=r"Cannot unpack .*photos\.zip"):
        index_data(archive)
