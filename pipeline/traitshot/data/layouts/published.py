"""Public data sets that come with lists of their own."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from traitshot.core.errors import TraitshotError
from traitshot.data.catalog import imagenet_names
from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
from traitshot.data.layouts.tree import Folder
from traitshot.data.names import label_of, plain
from traitshot.data.tables import read_table

ISIC_TABLE = "ISIC2018_Task3_Training_GroundTruth"
LESIONS = {
    "MEL": "melanoma",
    "NV": "melanocytic nevus",
    "BCC": "basal cell carcinoma",
    "AKIEC": "actinic keratosis",
    "BKL": "benign keratosis",
    "DF": "dermatofibroma",
    "VASC": "vascular lesion",
}
CHEST_TABLE = "Data_Entry_2017.csv"
FINDINGS = {"Atelectasis", "Cardiomegaly", "Effusion", "Infiltration", "Mass", "Nodule", "Pneumothorax"}


def read_aircraft(source: Source) -> Listing | None:
    """`images/<id>.jpg`, and `images_variant_<split>.txt` with lines of `<id> <variant>`."""
    if not (found := source.files_named("images_variant_train.txt")):
        return None
    lists = {split: found[0].with_name(f"images_variant_{split}.txt") for split in ("train", "val", "test")}
    images = source.relative(found[0].with_name("images"))
    entries = [
        Entry(f"{images}/{image}.jpg", label_of(variant), split)
        for split, file in lists.items()
        if file.is_file()
        for image, variant in _pairs(source.use(file))
    ]
    return Listing("aircraft", "FGVC-Aircraft", entries)


def read_cub(source: Source) -> Listing | None:
    """`images.txt` has lines of `<id> <class>/<file>`, and `train_test_split.txt` gives a training photo's id a 1."""
    found = source.files_named("train_test_split.txt")
    if not found or not (names := found[0].with_name("images.txt")).is_file():
        return None
    flags, images, entries = dict(_pairs(source.use(found[0]))), names.with_name("images"), []
    for number, path in _pairs(source.use(names)):
        if not (split := {"1": "train", "0": "test"}.get(flags.get(number, ""))):
            raise TraitshotError(f"{found[0]} has no 0 or 1 for photo {number!r} of {names.name}. Mend it.")
        photo = (images if images.is_dir() else names.parent) / path.lstrip("/")
        entries.append(Entry(source.relative(photo), label_of(posixpath.basename(posixpath.dirname(path))), split))
    return Listing("cub", "the lists 'images.txt' and 'train_test_split.txt'", entries)


def read_isic(source: Source) -> Listing | None:
    """ISIC 2018's table has a column for each lesion, with a 1 in the image's own."""
    if not (files := source.files_named(f"{ISIC_TABLE}.csv".lower())):
        return None
    table = read_table(source.use(files[0]), dict.fromkeys(["image", *LESIONS], ())).set_index("image")
    marked = table.isin(["1", "1.0"])
    labels = dict(marked[marked.any(axis=1)].idxmax(axis=1).map(LESIONS))
    return Listing("isic", "ISIC 2018", _found(source, labels))


def read_chest(source: Source) -> Listing | None:
    """The BSCD-FSL benchmark keeps the X-rays that show exactly one of seven findings."""
    if not (files := source.files_named(CHEST_TABLE.lower())):
        return None
    rows = read_table(source.use(files[0]), {"Image Index": (), "Finding Labels": ()}).itertuples(index=False)
    labels = {Path(image).stem: finding for image, finding in rows if finding in FINDINGS}
    return Listing("chestx", "ChestX, with one of seven findings per image", _found(source, labels))


def read_imagenet(source: Source) -> Listing | None:
    """ImageNet-V2 and ImageNet-Sketch: test sets, labelled with the WordNet ids that ImageNet's own folders have."""
    if not source.is_folder:
        return None
    top = Folder.of(source.contents.images)
    top = top.inner[0] if len(top.inner) == 1 and top.inner[0].inner else top  # both archives unpack to one folder
    place = plain("".join((source.root / top.path).absolute().parts[-2:]))
    wnids = sorted(imagenet_names()) if "imagenetv2" in place or "sketch" in place else []
    # V2 numbers its folders by the rank of the WordNet id. Numbers alone could be anyone's part numbers.
    numbered = {str(number): wnid for number, wnid in enumerate(wnids) if "imagenetv2" in place}
    wnid_of = numbered | {wnid: wnid for wnid in wnids}
    if not top.children or not top.children.keys() <= wnid_of.keys():
        return None
    entries = [
        Entry(photo, wnid_of[name], "test")
        for name, folder in top.children.items()
        for photo, _ in folder.with_splits()
    ]
    return Listing("imagenet", "a test set for ImageNet's classes", entries)


def _pairs(file: Path) -> list[tuple[str, str]]:
    """Each line's first word, and the rest of the line."""
    lines = (line.strip().partition(" ") for line in file.read_text("utf-8-sig", "replace").splitlines())
    return [(first, rest.strip()) for first, _, rest in lines if first]


def _found(source: Source, labels: Mapping[str, str]) -> list[Entry]:
    return [Entry(photo, labels[stem], "") for photo in source.photos if (stem := Path(photo).stem) in labels]
