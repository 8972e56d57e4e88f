"""A folder per class, as people really have them."""

import io
import shlex
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from traitshot.core.errors import TraitshotError
from traitshot.data.index import index_data


def expand(pattern):
    """`{a,b}/1.png` as `a/1.png` and `b/1.png`."""
    start, brace, rest = pattern.partition("{")
    choices, _, end = rest.partition("}")
    return [path for choice in choices.split(",") for path in expand(start + choice + end)] if brace else [pattern]


def photos_in(*folders):
    return [f"{folder}/1.png" for pattern in folders for folder in expand(pattern)]


# Each folder holds one photo. A number picks the part of its path that is its label, and None means unlabelled.
READINGS = {
    "sub-folders": {"cat": (0, ""), "cat/indoor": (0, ""), "猫 dog": (0, ""), ".": None},
    "batches of their own": {"ant/{day1,2024-05}": (0, ""), "bee/{day2,google}": (0, "")},
    "some photos in batches": {"{ant,bee}": (0, ""), "{ant,bee}/day2": (0, "")},
    "one inner folder": {"{cat,dog}/Imgs": (0, "")},
    "below, abbreviated": {"{a,b}/tr": (0, "train"), "{a,b}/va": (0, "val"), "{a,b}/te_imgs": (0, "test")},
    "below, as a pair of words": {"{a,b}/gallery": (0, "train"), "{a,b}/probe": (0, "test")},
    "a word of a pair among classes": {"{train,bus,probe}": (0, "")},
    "half a pair": {"{a,b}": (0, ""), "{a,b}/probe": (0, "")},
    "above, as a pair of words": {"seen/{day,night}": (1, "train"), "unseen/{day,night}": (1, "test")},
    "images in splits": {"train/images/{a,b}": (2, "train"), "test/{a,b}": (1, "test")},
    "a person above splits": {"{ann,val}/train": (0, "train"), "{ann,val}/test": (0, "test")},
    "numbers": {"{0,1}": (0, "")},
    "wrapper": {"photos/{cat,dog}": (1, "")},
    "wrappers and a cover": {"archive/pets/{cat,dog}": (2, ""), "archive": None},
    "wrapper called a split": {"test_data/train/{a,b}": (2, "train"), "test_data/test/{a,b}": (2, "test")},
    "three splits": {"train/{a,b}": (1, "train"), "val/{a,b}": (1, "val"), "test/{a,b}": (1, "test")},
    "val stands in": {"train/{a,b}": (1, "train"), "valid/{a,b}": (1, "test"), "test": None},
    "only tests": {"test/{a,b}": (1, "test")},
    "other names": {"training_set/{a,b}": (1, "train"), "TestSet/{a,b}": (1, "test"), "predictions": None},
    "holdout": {"learn/{a,b}": (1, "train"), "hold-out/{a,b}": (1, "test"), "figures": None},
    "other languages": {"entraînement/{a,b}": (1, "train"), "测试集/{a,b}": (1, "test")},
    "splits in longer names": {"my train/{a,b}": (1, "train"), "final_test/{a,b}": (1, "test")},
    "any name beside a test split": {"lab/{a,b}": (1, ""), "test/{a,b}": (1, "test")},
    "people in one split each": {"train/{a/ann,a/bob,b/eve}": (1, "train"), "test/{a/joe,b/sue}": (1, "test")},
    "a series in splits": {"train/{a/p1,a/p2,b/p3}": (1, "train"), "test/{a/p1,a/p2,b/p3}": (1, "test")},
    "years in splits": {"train/{a/2022,a/2023,b/2024}": (1, "train"), "test/{a/2022,a/2023,b/2024}": (1, "test")},
    "a batch in splits": {"train/{a,a/extra,b}": (1, "train"), "test/{a,a/extra,b}": (1, "test")},
    "one patient in two classes": {"{a/p1,a/p2,a/p3,b/p3,b/p4,b/p5}": (0, "")},
    "doubled": {"seg_train/seg_train/{a,b}": (2, "train"), "seg_test/seg_test/{a,b}": (2, "test"), "seg_pred/x": None},
    "a dummy class": {"train/{a,b}": (1, "train"), "test/unknown": None, "val/images": None},
    "below": {"{a,b}/train": (0, "train"), "{a,b}/test": (0, "test")},
    "below, beside the photos": {"{a,b}": (0, ""), "{a,b}/images/val": (0, "test")},
    "below, in the class's name": {"{a,b}": (0, ""), "a/a_test": (0, "test"), "b/b_test": (0, "test")},
    "beside": {"{a,b}": (0, ""), "test/{a,b}": (1, "test")},
    "flat, beside": {"{a,b}": (0, ""), "{test,final_test,my test photos}": None},
    "unsorted": {"{a,b}": (0, ""), "{unsorted,_Unlabeled,to sort/x,TODO,unsorted_photos 2}": None},
    "unsorted beside a wrapper": {"sorted/{a,b}": (1, ""), "unsorted": None},
    "classes that sound unsorted": {"{unknown,other,new,unsorted waste}": (0, "")},
    "checks": {"{valid,invalid}": (0, "")},
    "checks with longer names": {"{valid,invalid,blurry}_photos": (0, "")},
    "a vehicle": {"{train,bus}": (0, "")},
    "a vehicle with kinds": {"{train/steam,bus,car}": (0, "")},
    "a vehicle in splits": {"train/{train,bus}": (1, "train"), "test/{train,bus}": (1, "test")},
    "a vehicle above splits": {"{train,bus}/train": (0, "train"), "{train,bus}/test": (0, "test")},
    "a vehicle beside a split": {"{train,bus}": (0, ""), "test/{train,bus}": (1, "test")},
    "classes that sound like splits": {"{train_station,test_tube,freight,freight_train}": (0, "")},
}


@pytest.mark.parametrize("name", READINGS)
def test_each_photo_gets_its_label_and_split(tree, listing, name):
    wanted = {path.removeprefix("./"): own for folder, own in READINGS[name].items() for path in photos_in(folder)}
    root = tree(*wanted)
    index = index_data(root)
    expected = {path: (path.split("/")[own[0]], own[1]) for path, own in wanted.items() if own}
    assert listing(root, layout=index.readings[0].layout) == listing(root) == expected
    assert index.unlabelled["path"].tolist() == sorted(path for path, own in wanted.items() if not own)


@pytest.mark.parametrize("pattern", ["{0}_{1}/1.png", "{1}/{1}-{0}/1.png", "{0}/{1}_01.png"])
def test_a_split_in_a_name_is_no_part_of_the_label(tree, listing, pattern):
    expected = {pattern.format(a, split): (a, split) for a in ("cat", "dog") for split in ("train", "test")}
    assert listing(tree(*expected)) == expected


@pytest.mark.parametrize(
    ("folders", "readings"),
    [
        (["line_{a,b,c,d,e}/{good,bad}"], ["line_a line_b line_c line_d line_e", "bad good"]),
        (["{A,B}/{cat,dog}"], ["A B", "cat dog"]),
        (["{cat,dog}/day{1,2}"], ["cat dog", "day1 day2"]),
        (["A/{red,blue}", "B/red"], ["A B", "blue red"]),
        (["it's {1,2}/{x,y}/{p,q}"], ["it's 1 it's 2", "x y", "p q"]),
        (["{cat,dog}", "extra/{cat,dog}"], ["cat dog extra", "cat dog"]),
        (["images/{cat,dog}", "figures"], ["figures images", "cat dog"]),
        (["pets/{train,test}/{cat,dog}", "figures"], ["figures pets", "cat dog"]),
        (["train/day{1,2}/{a,b}", "test/day3/{a,b}"], ["day1 day2", "a b"]),
        (["{train,rest}/{cat,dog}"], ["cat dog", "cat dog", "rest train"]),
        (["{cat,dog}/{train,rest}"], ["cat dog", "rest train"]),
        (["{ann,bob,val}"], ["ann bob", "ann bob val"]),
        (["{strip,test_strip,swab}"], ["strip swab", "strip swab test_strip"]),
        (["day1/good", "day2/bad"], ["day1 day2", "bad good"]),
        (["{a,b,test1,test2}"], ["a b", "a b test1 test2"]),
        (["{control,test}"], ["control test"]),
        (["{train,test}/{a/x,a/y,b/z}"], ["a b", "x y z"]),
        (["{a/x,a/y,b/z}/{train,test}"], ["a b", "x y z"]),
        (["{a/x,a/y,b,c}/{train,test}"], ["a b c", "b c x y"]),
        (["{train,val,test}/{a/m/x,a/m/y,a/n,b/o/z}", "icons/a/n"], ["a b", "m n o", "n x y z"]),
        (["set/{train,test}/{a/x,a/y,b/z}", "samples/{big,small}"], ["samples set", "a b", "x y z"]),
        (["A/{good,dent,hole}", "B/{good,crack,stain}"], ["A B", "crack dent good hole stain"]),
        (["{A,B}/{train,test}/good", "A/test/{dent,hole}", "B/test/{cut,torn}"], ["A B", "cut dent good hole torn"]),
    ],
)
def test_several_readings_are_offered_ready_to_paste(tree, listing, folders, readings):
    root = tree(*photos_in(*folders))
    with pytest.raises(TraitshotError, match="do not show which are classes") as refusal:
        index_data(root)
    offers = [shlex.split(line.partition("  (")[0]) for line in str(refusal.value).splitlines()[1:]]
    found = [listing(root, pattern=pattern).values() for _, pattern in offers]
    assert [" ".join(sorted({label for label, _ in own})) for own in found] == readings


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("{label}-!-*", "red-!-0.png", ("red", "", "")),
        ("{label}_*", "unpacked/wing_nut_2024_7.png", ("wing_nut", "", "")),
        ("{split}/{label}.*", "train/cat.12.png", ("cat", "train", "")),
        ("*/{label}/{group}/*", "a/b/c/1.png", ("b", "", "c")),
        ("**/{label}/*.png", "a/b/c/1.png", ("c", "", "")),
        ("{group}_{label}_{split}", "p7_M6_Test.png", ("M6", "test", "p7")),
        ("x/* | {label}/", "y/z/1.png", ("y", "", "")),
    ],
)
def test_a_pattern_gives_each_part_its_role(tree, indexed, pattern, path, expected):
    images = indexed(tree(path), pattern=pattern).images
    assert tuple(images.loc[0, ["label", "split", "given_group"]]) == expected


def test_leaves_at_uneven_depth_are_offered_with_their_counts(tree):
    with pytest.raises(TraitshotError) as refusal:
        index_data(tree(*photos_in("{train,test}/{fruit/apple/gala,fruit/apple/fuji,fruit/fig,drink/tea/green}")))
    assert str(refusal.value).endswith(
        "--pattern '{split}/**/{label}/*'  (4 classes: 'fig' 1, 'fuji' 1, 'gala' 1, 'green' 1; 4 held out)"
    )


@pytest.mark.parametrize(("folders", "is_offered"), [("{a/x,a/y,b/z}", True), ("{a/day1,a/day2,b/2024}", False)])
def test_sub_folders_that_nothing_shows_to_be_classes_are_offered_in_a_note(tree, capsys, folders, is_offered):
    assert set(index_data(tree(*photos_in(folders))).images["label"]) == {"a", "b"}
    assert ("'**/{label}/*'" in capsys.readouterr().err) == is_offered


def test_a_dot_after_the_label_is_the_extensions_only_if_no_name_has_another(tree, listing):
    assert listing(tree("cat.png"), pattern="**/{label}.*") == {"cat.png": ("cat", "")}
    assert listing(tree("dog.1.png"), pattern="**/{label}.*") == {"dog.1.png": ("dog", "")}


def test_a_pattern_keeps_the_test_photos_that_folders_or_lists_name(tree, listing):
    root = tree(*photos_in("{train,test}/x/{a,b}"))
    assert listing(root, pattern="**/{label}/*")["test/x/a/1.png"] == ("a", "test")
    (root / "split.csv").write_text("path,split\ntrain/x/a/1.png,test\n")
    assert listing(root, pattern="**/{label}/*")["train/x/a/1.png"] == ("a", "test")


def test_a_pattern_without_a_label_adds_groups_to_any_reading(tree, indexed):
    images = indexed(tree("a/p1_1.png", "a/p1_2.png", "b/p2_1.png"), pattern="*/{group}_*").images
    assert images[["label", "given_group"]].to_numpy().tolist() == [["a", "p1"], ["a", "p1"], ["b", "p2"]]


@pytest.mark.parametrize(("pattern", "message"), [("x/{label}/*", "fits no photo"), ("{class}/*", "Use {label}")])
def test_a_faulty_pattern_is_an_error(tree, indexed, pattern, message):
    with pytest.raises(TraitshotError, match=message):
        indexed(tree("a/1.png", "b/1.png"), pattern=pattern)


def test_labels_in_names_are_offered_and_never_assumed(tree):
    with pytest.raises(TraitshotError, match=r"--pattern '\{label\}-!-\*'  \(2 classes: 'blue' 2, 'red' 2\)"):
        index_data(tree(*expand("{red,blue}-!-{0,1}.png")))


def test_a_folder_of_copies_is_named(tree, listing, indexed):
    originals = expand("{red,blue}/{1,2,3,4}.png")
    root = tree(*originals, "Photos from 2024/other.png")
    for path in originals:
        shutil.copy(root / path, root / "Photos from 2024" / path.replace("/", ""))
    with pytest.raises(
        TraitshotError, match=r"8 photos in 'Photos from 2024' are also in 'blue', 'red'.*--multi-label"
    ):
        index_data(root)
    assert sorted(listing(root, exclude=["Photos from*"])) == sorted(originals)
    assert ("Photos from 2024", "red") in set(indexed(root, multi_label=True).images["labels"])


@pytest.mark.parametrize(
    ("pattern", "layout"),
    [
        ("{cat/images,cat/second,dog,fox}/{1,2}.png", "folders"),
        ("{cat/first,cat/second,dog,fox}/IMG_{4711,4713}.png", "folders"),
        ("train/{cat,dog}/{images,second}/{1,2}.png", "splits"),
    ],
)
def test_two_versions_of_each_photo_are_refused_until_the_user_decides(tree, listing, pattern, layout):
    root = tree(*expand(pattern))
    with pytest.raises(TraitshotError, match=r"cat/second' in .* two versions of each photo"):
        index_data(root)
    assert len(listing(root, exclude=["second"])) < len(listing(root, layout=layout)) == 8


@pytest.mark.parametrize("paths", ["{cat/ann,cat/bob,dog/eve,dog/joe}/img_{0,1}", "{cat,dog}/{train,test}/{17,23}"])
def test_counts_and_splits_may_repeat_file_names(tree, listing, paths):
    assert len(listing(tree(*expand(paths + ".png")))) == 8


@pytest.mark.parametrize("name", ["{}/1_depth.png", "{}/thumbs/1.jpg", "thumbnails/{}/1.jpg"])
def test_depth_maps_and_thumbnails_are_not_photos(tree, listing, name):
    photos = {f"{label}/1.jpg": (label, "") for label in ("a", "b", "thumb", "up", "thumbs_up")}
    assert listing(tree(*photos, name.format("a"), name.format("b"))) == photos


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["{train,test}"], "has a label"),
        (["train/{cat,dog}", "train/test/{cat,dog}"], "'train/test' in .* may hold test photos"),
        (["train/{cat,dog}", "train/cat/val"], "'train/cat/val' in .* may hold test photos"),
        (["{cat,Cat}"], "both 'Cat' and 'cat'"),
        (["train/{cat,dog}", "test/{Cat,dog}"], "both 'Cat' and 'cat'"),
        (["cat", "cat\u200b"], "Spell them alike"),
        (["cat", "cat."], "Spell them alike"),
        (["sea_lion", "sea lion"], "Spell them alike"),
        (["."], "has a label"),
        (["images"], "has a label"),
        ([], "does not exist"),
    ],
)
def test_a_doubtful_folder_is_refused_with_the_cause(tree, folders, message):
    with pytest.raises(TraitshotError, match=message):
        index_data(tree(*photos_in(*folders)))


def test_a_class_may_be_called_like_a_split_once_the_layout_is_set(tree, listing):
    root = tree(*photos_in("{ann,bob,val}"))
    assert listing(root, layout="folders")["val/1.png"] == ("val", "")
    assert sorted(listing(root, layout="splits")) == ["ann/1.png", "bob/1.png"]


def test_the_layout_setting_settles_a_doubt(tree, listing):
    root = tree(*photos_in("{A,B}/{cat,dog}"))
    assert {label for label, _ in listing(root, layout="folders").values()} == {"A", "B"}
    assert set(listing(root, layout="splits").values()) == {("cat", ""), ("dog", "")}
    for layout, message in [("table", "does not have the layout"), ("yolo", "no layout 'yolo'")]:
        with pytest.raises(TraitshotError, match=message):
            listing(root, layout=layout)


def test_folder_names_are_tidied_as_a_tables_labels_are(tree, listing):
    found = listing(tree(*photos_in("train/{cafe\u0301,wing  nut ,a\x1b[2J}", "test/{caf\xe9,wing\xa0nut}")))
    assert {label for label, _ in found.values()} == {"caf\xe9", "wing nut", "a [2J"}


@pytest.mark.parametrize("parent", ["", "train/"])
@pytest.mark.parametrize(("file", "cause"), [("0.dng", "only '.dng'"), (".gitkeep", "empty"), ("", "a broken link")])
def test_a_class_without_photos_is_an_error_until_it_is_excluded(tree, listing, parent, file, cause):
    root = tree(*photos_in(parent + "{a,b}"), *([f"{parent}brown/{file}"] if file else []))
    if not file:
        (root / parent / "brown").symlink_to("nowhere")
    with pytest.raises(TraitshotError, match=f"class 'brown' .*{cause}"):
        index_data(root)
    assert len(listing(root, exclude=["brown"])) == len(listing(root, for_fitting=False)) == 2


def test_the_batches_of_the_only_readable_class_are_no_classes(tree):
    with pytest.raises(TraitshotError, match="class 'brown'"):
        index_data(tree("red/day1/1.png", "red/day2/1.png", "brown/1.dng"))


def test_a_split_that_is_a_broken_link_is_an_error(tree):
    root = tree(*photos_in("train/{a,b}"))
    (root / "test").symlink_to("nowhere")
    with pytest.raises(TraitshotError, match="test: a broken link"):
        index_data(root)


def test_a_projects_other_folders_are_no_classes(tree, listing):
    others = ["my model/model.json", "annotations/1.txt", "tools/run.py", "unsorted/.keep", "val/.keep", "a/1.xmp"]
    assert len(listing(tree(*photos_in("{a,b}"), *others))) == 2


def test_a_folder_without_photos_beside_the_splits_is_no_class(tree, listing):
    assert len(listing(tree(*photos_in("{train,test}/{a,b}"), "papers/1.pdf"))) == 4


def mask(number, kind="PNG"):
    image, file = Image.new("L", (32, 32)), io.BytesIO()
    ImageDraw.Draw(image).ellipse((2, 2, 10 + number, 25), 255)
    image.save(file, kind, quality=95)
    return file.getvalue()


@pytest.mark.parametrize(
    ("photo", "name"),
    [
        ("{}/{}.jpg", "{}/{}.png"),
        ("{}/Imgs/{}.tif", "{}/Imgs/{}.png"),
        ("{}/x ({}).png", "{}/x ({})_mask.png"),
        ("{}/x ({}).png", "{}/x ({})_mask_1.png"),
        ("{}/{}.jpg", "{}/{}_fg.png"),
        ("{}/{}.jpg", "{}/{}.jpg.png"),
        ("{}/{}x.jpg", "{}/{}xMask.png"),
        ("{}/img_{}.png", "{}/mask_{}.png"),
        ("{}/images/{}.jpg", "{}/masks/{}.jpg"),
        ("images/{}/{}.jpg", "ground_truth/{}/{}.png"),
        ("{}/{}.jpg", "masks/{}/{}.png"),
        ("{}/{}.jpg", "{}/masks/m{}.png"),
    ],
)
def test_masks_are_not_photos(tree, listing, photo, name):
    photos = {photo.format(label, number): (label, "") for label in "ab" for number in range(2)}
    masks = [name.format(label, number) for label in "ab" for number in range(2)]
    root = tree(*photos, *masks)
    for number, path in enumerate(masks):
        (root / path).write_bytes(mask(number, "JPEG" if path.endswith("jpg") else "PNG"))
    assert listing(root) == photos
    assert index_data(root).readings[0].ignored == {"masks": masks}


def test_photos_that_are_only_named_like_masks_are_kept(tree, listing):
    paths = ["mask/0.png", "no_mask/0.png", "face/0.png", "face/0.jpg", "face/0_mask.png", "gt/7.png", "ink/7.png"]
    root = tree(*paths)
    for number, drawing in enumerate(paths[-2:]):
        (root / drawing).write_bytes(mask(number))
    Image.fromarray(np.full((8, 8, 3), (200, 40, 40), np.uint8)).save(root / "face/0.png")
    assert sorted(listing(root)) == sorted(paths)


@pytest.mark.parametrize("glob", ["*_small.png", "**/*_SMALL.*", "?/*/*_small.png", "thumbs", "thumbs/", "thumbs/*"])
def test_exclude_leaves_files_out_at_any_depth(tree, listing, glob):
    root = tree("a/1.png", "b/1.png", "a/thumbs/1_small.png", "b/thumbs/1_small.png")
    assert sorted(listing(root, exclude=[glob])) == ["a/1.png", "b/1.png"]


def test_exclude_takes_a_path_as_the_shell_completes_it(tree, listing, monkeypatch):
    root = tree("a/1.png", "b/1.png", "c/1.png", "d/1.png")
    monkeypatch.chdir(root.parent)
    found = listing(root.relative_to(root.parent), exclude=["./data/c/", f"{root}/d/*", "*data*"])
    assert sorted(found) == ["a/1.png", "b/1.png"]
