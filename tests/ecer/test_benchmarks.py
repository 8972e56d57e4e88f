from itertools import count

import pandas as pd
import pytest
from PIL import Image

from traitshot.config.ecer import ECERSettings
from traitshot.config.settings import LLMSettings
from traitshot.core.errors import TraitshotError
from traitshot.data.catalog import CLASS_LISTS, imagenet_names
from traitshot.data.class_parts import PUBLISHED, class_parts
from traitshot.data.classes import class_table
from traitshot.data.index import index_data
from traitshot.methods.ecer.data.benchmark import index_parts
from traitshot.traits.sources.describe import describe

CIFAR = [name.replace(" ", "_") for name in (CLASS_LISTS / "cifar100.txt").read_text().splitlines()]
SHADES = count()


def put_images(folder, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), next(SHADES)).save(folder / path, "PNG")


def parts_of(labels, split="auto"):
    return class_parts(pd.DataFrame({"label": labels, "split": ""}), split).set_axis(labels)


def labels_of(parts):
    return {name: part.classes["label"].tolist() for name, part in parts.items()}


@pytest.mark.parametrize(
    ("split", "sizes", "examples"),
    [("auto", [64, 16, 20], ["boy", "otter", "rose"]), ("fc100", [60, 20, 20], ["rose", "lion", "boy"])],
)
def test_cifar_100_is_split_as_published(split, sizes, examples):
    parts = parts_of(CIFAR, split)
    assert parts.value_counts()[["base", "val", "test"]].tolist() == sizes
    assert parts[examples].tolist() == ["base", "val", "test"]


def test_mini_imagenet_is_cut_from_all_of_imagenet():
    parts = parts_of(list(imagenet_names()), "miniimagenet")
    assert parts.value_counts()[["base", "val", "test"]].tolist() == [64, 16, 20]
    assert parts[["n01532829", "n01855672", "n01930112"]].tolist() == ["base", "val", "test"]


def test_mini_imagenet_is_recognised_by_its_classes():
    wnids = [word for word in (PUBLISHED / "miniimagenet.txt").read_text().split() if ":" not in word]
    assert parts_of(wnids).value_counts().tolist() == [64, 20, 16]


def test_other_classes_are_split_the_same_in_any_order():
    parts = parts_of(list("abcdefghij"))
    assert parts.value_counts().to_dict() == {"base": 5, "test": 3, "val": 2}
    assert parts.to_dict() == parts_of(list("jihgfedcba")).to_dict()


@pytest.mark.parametrize(
    ("labels", "split", "message"),
    [(list("abcde"), "auto", "1 base"), (CIFAR[1:], "fc100", "lacks the classes 'apple'")],
)
def test_a_split_that_the_data_cannot_fill_is_refused(labels, split, message):
    with pytest.raises(TraitshotError, match=message):
        parts_of(labels, split)


def test_every_cifar_class_has_model_written_entities():
    table = describe(class_table(CIFAR), file=None, llm=LLMSettings(), domain=None)
    entities = table[table["kind"] == "entity"]
    assert entities["label"].value_counts().to_dict() == dict.fromkeys(CIFAR, 15)
    assert set(entities["source"]) == {"model-written"}


@pytest.mark.parametrize("tables", [False, True], ids=["tieredImageNet's folders", "miniImageNet's tables"])
def test_the_data_s_own_split_of_classes_is_kept(tmp_path, tables):
    wnids = sorted(imagenet_names())
    own = {"train": wnids[:3], "val": wnids[3:5], "test": wnids[5:7]}
    data = tmp_path / "data"
    for split, labels in own.items():
        put_images(data, *(f"images/{label}.jpg" if tables else f"{split}/{label}/1.jpg" for label in labels))
        if tables:
            (data / f"{split}.csv").write_text("filename,label\n" + "".join(f"{n}.jpg,{n}\n" for n in labels))
    parts = index_parts(ECERSettings(data=data), "all")
    assert list(labels_of(parts).values()) == list(own.values())
    assert parts["base"].classes["name"][0] == "tench"


def test_other_test_data_replaces_only_the_test_classes(tmp_path):
    put_images(tmp_path, *(f"data/{label}/{n}.png" for label in "abcdef" for n in range(3)))
    put_images(tmp_path, "other/a/1.png", "other/z/1.png")
    own = index_parts(ECERSettings(data=tmp_path / "data"), 2)
    other = index_parts(ECERSettings(data=tmp_path / "data", test_data=tmp_path / "other"), 2)
    assert labels_of(other) == labels_of(own) | {"test": ["a", "z"]}
    assert other["base"].images.equals(own["base"].images)
    assert len(own["base"].images) == 4


def test_isic_is_labelled_by_its_one_hot_table(tmp_path):
    put_images(tmp_path, *(f"ISIC2018_Task3_Training_Input/ISIC_{n}.jpg" for n in range(3)))
    (tmp_path / "ISIC2018_Task3_Training_GroundTruth.csv").write_text(
        "image,MEL,NV,BCC,AKIEC,BKL,DF,VASC\nISIC_0,0.0,0.0,0.0,0.0,0.0,1.0,0.0\nISIC_2,1.0,0.0,0.0,0.0,0.0,0.0,0.0\n"
    )
    images = index_data(tmp_path).images
    assert list(zip(images["label"], images["path"].str[-5], strict=True)) == [
        ("dermatofibroma", "0"),
        ("melanoma", "2"),
    ]


def test_chest_x_keeps_single_findings_of_the_seven(tmp_path):
    put_images(tmp_path, *(f"images_001/images/{n}.png" for n in range(4)))
    (tmp_path / "Data_Entry_2017.csv").write_text(
        "Image Index,Finding Labels,OriginalImage[Width,Height],\n"
        "0.png,Mass,4,4,\n1.png,Mass|Nodule,4,4,\n2.png,No Finding,4,4,\n3.png,Pneumonia,4,4,\n"
    )
    assert index_data(tmp_path).images[["path", "label"]].to_numpy().tolist() == [["images_001/images/0.png", "Mass"]]
