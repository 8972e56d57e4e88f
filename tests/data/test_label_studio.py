"""Label Studio's exports."""

import json

import pandas as pd
import pytest

from tests.data.photo_lists import FLAT, write
from traitshot.data.index import index_data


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


def test_a_photo_on_which_annotators_disagree_is_skipped(tree):
    tasks = [task(FLAT[0], "a", "b"), task(FLAT[1], "a", "b"), task(FLAT[2], "a", "a")]
    index = index_data(write(tree(*FLAT), "export.json", json.dumps(tasks)))
    assert (index.images["path"].tolist(), set(index.skipped["reason"])) == (FLAT[2:], {"its annotators disagree"})
