"""Marks from tables, annotation tools and masks, and the manifest that holds any reading."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps
from typer.testing import CliRunner

from traitshot.cli import app
from traitshot.core.errors import TraitshotError
from traitshot.data.index import index_data
from traitshot.data.merging import index_sources

PHOTOS = ["images/monday/1.jpg", "images/monday/2.jpg", "images/tuesday/3.jpg"]
LABELS = ["red", "blue", "red"]
BOX = [10, 20, 50, 30]  # in a photo of 100 by 40
MARKS = [[path, label, *BOX] for path, label in zip(PHOTOS, LABELS, strict=True)]


@pytest.fixture
def root(tmp_path):
    for seed, path in enumerate(PHOTOS):
        file = tmp_path / "data" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 100, 3), np.uint8)).save(file)
    return tmp_path / "data"


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return root


def table(header, cells):
    return {"list.csv": "\n".join([f"path,label,{header}", *(f"{path},{label},{cells}" for path, label, *_ in MARKS)])}


def coco(labels=LABELS, box=(10, 20, 40, 10), size=(100, 40), folder=""):
    names = sorted(set(labels))
    images = [{"id": n, "file_name": f"{folder}{n + 1}.jpg", "width": size[0], "height": size[1]} for n in range(3)]
    boxes = [{"image_id": n, "category_id": names.index(label), "bbox": box} for n, label in enumerate(labels)]
    categories = [{"id": number, "name": name} for number, name in enumerate(names)]
    return {"annotations/all.json": {"images": images, "annotations": boxes, "categories": categories}}


def cvat(shape):
    images = (f'<image name="{p[7:]}" width="100" height="40">{shape.format(own)}</image>' for p, own, *_ in MARKS)
    return {"annotations.xml": f"<annotations>{''.join(images)}</annotations>"}


def each(name, content):
    return {name.format(number + 1): content(label) for number, label in enumerate(LABELS)}


def voc(label):
    corners = "<xmin>10</xmin><ymin>20</ymin><xmax>50</xmax><ymax>30</ymax>"
    start = "<filename>renamed.jpg</filename><size><width>100</width><height>40</height></size>"
    return f"<annotation>{start}<object><name>{label}</name><bndbox>{corners}</bndbox></object></annotation>"


def labelme(label, kind="rectangle", points=(BOX[2:], BOX[:2])):
    shape = {"label": label, "shape_type": kind, "points": points}
    return {"imagePath": "x.jpg", "imageWidth": 100, "imageHeight": 40, "shapes": [shape]}


def yolo(numbers):
    return each("labels/{}.txt", lambda label: f"{int(label == 'red')} {numbers}\n\n")


def label_studio(kind, **value):
    def task(path, label):
        result = {"original_width": 100, "original_height": 40, "value": {kind: [label], **value}}
        return {"data": {"image": path}, "annotations": [{"result": [result]}]}

    return {"export.json": list(map(task, PHOTOS, LABELS))}


@pytest.mark.parametrize(
    "files",
    [
        table("x0,y0,x1,y1", "10,20,50,30"),
        table("width,height,XMin,YMin,XMax,YMax", '100,40,"10,0",20,50,30'),
        table("x,y,w,h", "10,20,40,10"),
        table("bbox_x,bbox_y,bbox_width,bbox_height", "10,20,40,10"),
        table("left,top,right,bottom", "10,20,50,30"),
        coco(),
        coco(folder="../../label-studio/media/upload/1/"),
        coco(box=(20, 40, 80, 20), size=(200, 80)),
        cvat('<box label="{}" xtl="10" ytl="20" xbr="50" ybr="30"/>'),
        cvat('<tag label="{}"/><polygon label="spot" points="10,20;50,25;20,30"/>'),
        cvat('<ellipse label="{}" cx="30" cy="25" rx="20" ry="5"/>'),
        cvat('<mask label="{}" left="10" top="20" width="40" height="10"/>'),
        each("Annotations/{}.xml", voc),
        each("notes/{}.json", labelme),
        yolo("0.3 0.625 0.4 0.25") | {"data.yaml": "names: [blue, red]"},
        each("notes/{}.json", lambda label: labelme(label, "linestrip", [[10, 20], [50, 25], [20, 30]])),
        each("notes/{}.jpg.json", lambda label: labelme("spot") | {"flags": {label: True, "green": False}}),
        yolo("0.3 0.625 0.4 0.25 0.2 0.6 0.4 0.7") | {"data.yaml": "names: [blue, red]\nkpt_shape: [2, 2]"},
        yolo("0.3 0.625 0.4 0.25 0.9") | {"_darknet.labels": "blue\nred"},
        {"labels.json": {"labels": each("{}", lambda own: [{"label": own, "bounding_box": [0.1, 0.5, 0.4, 0.25]}])}},
        yolo("0.1 0.5 0.5 0.6 0.2 0.75") | {"classes.txt": "blue\nred\n"},
        label_studio("rectanglelabels", x=10, y=50, width=40, height=25),
        label_studio("rectanglelabels", x=50, y=50, width=10, height=100, rotation=90),
        label_studio("polygonlabels", points=[[10, 50], [50, 60], [20, 75]]),
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_tool_gives_the_same_labels_and_marks(root, files):
    index = index_data(write(root, files))
    assert index.marks.to_numpy().tolist() == MARKS
    assert (len(index.images), len(index.skipped), index.readings[0].ignored) == (3, 0, {})


@pytest.mark.parametrize(
    "files",
    [cvat('<tag label="{}"/>'), {"labels.json": {"classes": ["blue", "red"], "labels": {"1": 1, "2": 0, "3": 1}}}],
)
def test_tags_are_read_and_not_the_folders(root, listing, files):
    expected = {path: (label, "") for path, label, *_ in MARKS}
    assert listing(write(root, files)) == listing(root / next(iter(files))) == expected


def test_a_circle_becomes_the_box_around_its_part_in_the_photo(root):
    write(root, each("notes/{}.json", lambda label: labelme(label, "circle", [[20, 35], [26, 27]])))
    assert index_data(root).marks.iloc[0, 2:].tolist() == [10, 25, 30, 40]


def test_cvats_subsets_are_splits(root, listing):
    text = cvat('<tag label="{}"/>')["annotations.xml"].replace('name="tuesday', 'subset="Test" name="tuesday')
    assert [split for _, split in listing(write(root, {"annotations.xml": text})).values()] == ["", "", "test"]


def test_a_photo_without_a_box_shows_no_class(root, indexed):
    assert index_data(write(root, coco(["red", "blue"]))).unlabelled["path"].tolist() == PHOTOS[2:]
    assert indexed(root, multi_label=True).images.set_index("path")["labels"][PHOTOS[2]] == ()
    assert index_data(write(root, coco(["red", "red"]))).images["label"].tolist() == ["background", "red", "red"]


@pytest.mark.parametrize("none", [",", "NaN,NaN", "0,0"])
def test_a_photo_may_have_several_marks_a_point_or_none(root, none):
    rows = [f"{PHOTOS[0]},red,5,6", f"{PHOTOS[0]},red,7,8", f"{PHOTOS[1]},blue,{none}"]
    index = index_data(write(root, {"list.csv": "\n".join(["path,label,x,y", *rows])}))
    assert index.marks.to_numpy().tolist() == [[PHOTOS[0], "red", 5, 6, 5, 6], [PHOTOS[0], "red", 7, 8, 7, 8]]
    assert (len(index.images), len(index.skipped)) == (2, 0)


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_marks_follow_the_exif_rotation(root, orientation):
    (exif := Image.Exif())[274] = orientation
    stored = Image.new("L", (100, 40))
    stored.paste(255, BOX)
    stored.save(root / PHOTOS[0], exif=exif, quality=100)
    with Image.open(root / PHOTOS[0]) as photo:
        upright = ImageOps.exif_transpose(photo).point(lambda value: 255 * (value > 127)).getbbox()
    assert tuple(index_data(write(root, coco())).marks.iloc[0, 2:]) == upright
    write(root, {"list.csv": f"path,label,x0,y0,x1,y1\n{PHOTOS[0]},red,0,60,40,100"})
    assert tuple(index_data(root / "list.csv").marks.iloc[0, 2:]) == (0, 60, 40, 100)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (table("x0,y0,x1,y1", "10,20,50,45"), r"\(10, 20, 50, 45\) lies outside 'images/monday/1.jpg'.* 100 by 40"),
        (table("x0,y0,x1,y1", "10,20,,30"), "line 2: .* is no mark"),
        (table("x0,y0,x1,y1", "50,20,10,30"), "line 2: .* is no mark"),
        (table("x,y", '"1,100",20'), "line 2: .* is no mark"),
        (table("x0,y0,x1,y1", "0.1,0.2,0.5,0.6"), "in pixels"),
        (coco(size=(40, 100)), "was marked as 40 by 100"),
        (coco(box=()), r"Cannot read the annotations in .*all\.json"),
        (cvat('<tag label="{}"/><tag label="dark"/>'), "--multi-label"),
    ],
)
def test_a_faulty_mark_is_an_error(root, files, message):
    with pytest.raises(TraitshotError, match=message):
        index_data(write(root, files))


@pytest.mark.parametrize(("header", "cells"), [("bbox", '"[10, 20, 40, 10]"'), ("x_center,y_center", "0.3,0.5")])
def test_marks_in_an_ambiguous_form_are_named_and_the_labels_are_read(root, header, cells):
    index = index_data(write(root, table(header, cells)) / "list.csv")
    assert index.marks.empty and sorted(index.images["label"]) == sorted(LABELS)
    assert any(header.split(",")[0] in note and "not read" in note for note in index.readings[0].notes)


@pytest.mark.parametrize("name", ["{}/1.png", "masks/{}/1.png"])
def test_masks_mark_their_own_photos(root, tmp_path, name):
    masks = {"bad": [BOX, [70, 2, 75, 9]], "good": []}
    for (label, boxes), photo in zip(masks.items(), PHOTOS, strict=False):
        for file in (f"{label}/1.jpg", name.format(label)):
            (tmp_path / "set" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / photo, tmp_path / "set" / label / "1.jpg")
        mask = Image.new("L", (100, 40))
        for box in boxes:
            mask.paste(1, box)
        mask.save(tmp_path / "set" / name.format(label))
    assert index_data(tmp_path / "set").marks.to_numpy().tolist() == [["bad/1.jpg", "bad", *b] for b in masks["bad"]]


def test_a_correction_keeps_the_group_the_pile_and_the_marks_of_an_unchanged_label(root):
    write(root, table("x0,y0,x1,y1,group,pile", "10,20,50,30,g,images"))
    write(root, {"fix.csv": f"path,label\n{PHOTOS[0]},red\n{PHOTOS[2]},blue"})
    index, _ = index_sources([root / "list.csv", root / "fix.csv"])
    assert index.images[["given_group", "pile"]].to_numpy().tolist() == [["g", str(root / "images")]] * 3
    assert index.marks["path"].tolist() == [str(root / path) for path in PHOTOS[:2]]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("is_zipped", [False, True])
@pytest.mark.parametrize(
    ("rows", "multi_label"),
    [
        (
            ['1,"[""a;b""]",train,g,1,2,3,4', '1,"[""a;b""]",train,g,5,6,7,8', '2,"[""?""]",test,,,,,', "3,,,h,,,,"],
            False,
        ),
        (["1,a,,g,1,2,3,4", "1,=b,,g,,,,", "2,[],,,,,,", "3,a;c,test,,1,2,3,4"], True),
    ],
)
def test_a_manifest_is_read_as_its_data_was(root, indexed, tmp_path, rows, multi_label, is_zipped, suffix):
    write(root, {"list.csv": "\n".join(["id,label,split,group,x0,y0,x1,y1", *rows])})
    data = tmp_path / shutil.make_archive(tmp_path / "set", "zip", root) if is_zipped else root
    manifest = tmp_path / "out" / f"manifest{suffix}"
    arguments = ["check", str(data), "-o", str(manifest), *["--multi-label"] * multi_label]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    first, again = (indexed(path, multi_label=multi_label) for path in (data, manifest))
    for name in ("images", "marks", "unlabelled"):
        before = getattr(first, name)
        pd.testing.assert_frame_equal(getattr(again, name), before.assign(path=f"../{data.name}/" + before["path"]))
    assert "--force" in str(CliRunner().invoke(app, arguments).exception)
