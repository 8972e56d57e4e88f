"""ISIC 2018 and ChestX, the two sets of the BSCD-FSL benchmark that do not come as a folder a class."""

from collections.abc import Mapping
from pathlib import Path

from traitshot.data.images import find_images
from traitshot.data.layouts.entry import Entry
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


def isic_entries(data: Path) -> list[Entry] | None:
    """The table has a column for each lesion, with a 1 in the image's own."""
    for file in (data / f"{ISIC_TABLE}.csv", data / ISIC_TABLE / f"{ISIC_TABLE}.csv"):
        if file.is_file():
            table = read_table(file, dict.fromkeys(["image", *LESIONS], ())).set_index("image")
            marked = table.isin(["1", "1.0"])
            return _found(data, dict(marked[marked.any(axis=1)].idxmax(axis=1).map(LESIONS)))
    return None


def chest_entries(data: Path) -> list[Entry] | None:
    """The benchmark keeps the X-rays that show exactly one of seven findings."""
    if not (data / CHEST_TABLE).is_file():
        return None
    table = read_table(data / CHEST_TABLE, {"Image Index": (), "Finding Labels": ()})
    rows = table.itertuples(index=False)
    return _found(data, {Path(image).stem: finding for image, finding in rows if finding in FINDINGS})


def _found(data: Path, label_of: Mapping[str, str]) -> list[Entry]:
    listed = (image for image in find_images(data) if image.stem in label_of)
    return [Entry(image.relative_to(data).as_posix(), label_of[image.stem], "") for image in listed]
