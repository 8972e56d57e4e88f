"""The page on which a person confirms or corrects a model's answers. Its behaviour is in templates/*.js."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from traitshot.core.console import logger
from traitshot.data.marks import CORNERS
from traitshot.data.sheets import FORMULA
from traitshot.data.thumbnails import PIXEL_HASH_DIGITS, thumbnails
from traitshot.encoders.extraction import Reader
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.saved_model import with_predictions
from traitshot.labelling.suggestions import with_suggestions
from traitshot.model.locating import SIZE, locate
from traitshot.model.model import BETWEEN_LABELS, Model
from traitshot.model.pool import Pool
from traitshot.report.html import data_url, readable_names, render

MAX_PHOTOS = 10_000  # about 50 MB of thumbnails


def guessed(model: Model, pool: Pool, runtime: Runtime, count: int) -> pd.DataFrame:
    """The pool's photos with `predicted` and `confidence`, and the `rank` of each that is suggested, or else NaN.

    A model that locates adds their `finds`. It comes first, so that the store has the tiles' features for the rest.
    """
    if model.locates:
        boxes = boxes_by_path(locate(model, pool.photos["path"].tolist(), pool.read, runtime, keep=True))
        pool = pool._replace(photos=pool.photos.assign(finds=pool.photos["path"].map(lambda path: boxes[path])))
    if count and not model.has_seen(pool.photos).all():
        return with_suggestions(pool, model.extractor(runtime), count, model).rename(columns={"guess": "predicted"})
    return with_predictions(model, pool.photos, pool.read, runtime).assign(rank=float("nan"))


def review_page(model: Model, photos: pd.DataFrame, read: Reader, title: str, table_name: str) -> str:
    """`photos` is as `guessed` gives them, with absolute paths. The browser saves the labels as `table_name`."""
    names = readable_names(model.labels, [entry.name for entry in model.manifest.classes])
    fitted_as = defaultdict(list)
    for entry in model.manifest.classes:
        for pixel_hash, _ in entry.photos:
            fitted_as[pixel_hash].append(str(entry.label))
    photos = photos.assign(id=photos["picture"].str[:PIXEL_HASH_DIGITS], seen=model.has_seen(photos))
    photos = photos.sort_values(["rank", "seen", "confidence", "path"])
    if len(photos) > MAX_PHOTOS:
        logger.info(f"A page holds {MAX_PHOTOS:,} photos, so it has the most doubtful of these {len(photos):,}.")
        photos = photos.head(MAX_PHOTOS)
    content = {
        "live": False,
        "multiLabel": model.multi_label,
        "names": list(names.items()),
        "photos": [
            {
                "id": row["id"],
                "path": row["path"],
                "original": Path(row["path"]).as_uri(),
                "thumbnail": data_url("jpeg", jpeg),
                "guess": labels_in(row["predicted"], model),
                "percent": round(100 * row["confidence"]),
                "finds": row.get("finds", []),
                "suggested": pd.notna(row["rank"]),
                "pile": row.get("source", ""),
                "fittedAs": fitted_as[row["id"]],
            }
            for row, jpeg in zip(photos.to_dict("records"), thumbnails(photos, read), strict=True)
        ],
        "formula": FORMULA.pattern,
        "tableName": table_name,
    }
    return render("review", title=title, content=content)


def boxes_by_path(finds: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """`locate`'s finds as a page takes them, in fractions of their photos."""
    boxes = defaultdict(list)
    for find in finds.to_dict("records"):
        box = [round(find[corner] / find[side], 4) for corner, side in zip(CORNERS, 2 * SIZE, strict=True)]
        boxes[find["path"]].append({"label": str(find["label"]), "box": box})
    return boxes


def labels_in(answer: str, model: Model) -> list[str]:
    return list(filter(None, answer.split(BETWEEN_LABELS))) if model.multi_label else [answer]
