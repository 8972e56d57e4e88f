"""ISIC 2018 and ChestX, the two sets of the BSCD-FSL benchmark that do not come as a folder a class."""

from collections.abc import Mapping
from pathlib import Path

from traitshot.data.layouts.entry import Entry, Listing
from traitshot.data.layouts.source import Source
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


def read_isic(source: Source) -> Listing | None:
    """The table has a column for each lesion, with a 1 in the image's own."""
    if not (files := source.files_named(f"{ISIC_TABLE}.csv".lower())):
        return None
    table = read_table(source.use(files[0]), dict.fromkeys(["image", *LESIONS], ())).set_index("image")
    marked = table.isin(["1", "1.0"])
    label_of = dict(marked[marked.any(axis=1)].idxmax(axis=1).map(LESIONS))
    return Listing("isic", "ISIC 2018", _found(source, label_of))


def read_chest(source: Source) -> Listing | None:
    """The benchmark keeps the X-rays that show exactly one of seven findings."""
    if not (files := source.files_named(CHEST_TABLE.lower())):
        return None
    rows = read_table(source.use(files[0]), {"Image Index": (), "Finding Labels": ()}).itertuples(index=False)
    label_of = {Path(image).stem: finding for image, finding in rows if finding in FINDINGS}
    return Listing("chestx", "ChestX, with one of seven findings per image", _found(source, label_of))


def _found(source: Source, label_of: Mapping[str, str]) -> list[Entry]:
    return [Entry(photo, label_of[stem], "") for photo in source.photos if (stem := Path(photo).stem) in label_of]
