"""Small details: python -m benchmarks.details --boards FILE --tiles FOLDER --backgrounds FOLDER

`--boards` is a table of DeepPCB's boxes with the columns `split` and `panel`, and `--tiles` the magnetic tiles as they
are distributed. Small signs are drawn on the `--backgrounds`. `--held-out` scores training photos, to choose settings.
"""

import argparse
import logging
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from benchmarks.encoded import print_table
from benchmarks.plain.patchcore import patchcore_scores
from traitshot.config.reading import make_settings
from traitshot.core.console import logger
from traitshot.data.images import find_images, read_image_file
from traitshot.data.index import index_data
from traitshot.data.marks import CORNERS
from traitshot.encoders.runtime import Runtime
from traitshot.model.fitting import fit_model
from traitshot.model.locating import locate
from traitshot.model.model import Model
from traitshot.model.prediction import predict

Figures = dict[str, float]
SEEDS = (1, 2, 3)
COLUMNS = ["right", "AUROC", "details found", "false finds a photo"]
TEST_TILES = 20  # of each class
ONE_TILE = 300  # the exposures of one tile have numbers closer than this


class Draw:
    """`train` and `test` have a row for each mark, or one for a photo without any."""

    def __init__(self, table: pd.DataFrame, seed: int, held_out: bool) -> None:
        self.seed, self.train, self.test = seed, table[table["split"] == "train"], table[table["split"] == "test"]
        if held_out:  # a third of the training groups, taken in turn from the largest of each kind
            groups = self.train.groupby("group").agg(kind=("kind", "min"), rows=("path", "size"))
            turn = groups.sort_values("rows", ascending=False).groupby("kind").cumcount() % len(SEEDS)
            left_out = self.train["group"].map(turn) == SEEDS.index(seed)
            self.train, self.test = self.train[~left_out], self.train[left_out]
        self.photos = self.test.drop_duplicates("path")

    def shots(self, count: int) -> pd.DataFrame:
        photos = self.train.drop_duplicates("path").sample(frac=1, random_state=self.seed)
        return self.train[self.train["path"].isin(photos.groupby("kind").head(count)["path"])]

    def probabilities(self, model: Model) -> pd.DataFrame:
        paths = self.photos["path"].tolist()
        found = predict(model, paths, read, Runtime.choose(), len(model.labels), keep=True)
        return pd.DataFrame(found.by_class(), paths, model.labels)

    def right(self, model: Model) -> Figures:
        chances = self.probabilities(model)
        figures = {"right": 100 * balanced_accuracy_score(self.photos["kind"], chances.idxmax(axis=1))}
        if "good" in chances:
            figures["AUROC"] = 100 * roc_auc_score(self.photos["kind"] == "good", chances["good"])
        return figures

    def located(self, model: Model) -> Figures:
        """A find is right if its centre lies in a box."""
        finds = locate(model, self.photos["path"].tolist(), read, Runtime.choose(), keep=True).reset_index(names="find")
        boxes = self.test.dropna(subset="x0").reset_index(names="box")
        pairs = finds.merge(boxes, on="path", suffixes=("", "_true"))
        hits = pairs.query("x0_true <= (x0 + x1) / 2 <= x1_true and y0_true <= (y0 + y1) / 2 <= y1_true")
        false = len(finds) - hits["find"].nunique()
        return {
            "details found": 100 * hits["box"].nunique() / len(boxes),
            "false finds a photo": false / len(self.photos),
        }


def read(path: str) -> bytes:
    return read_image_file(Path(path))


def fitted(rows: pd.DataFrame, columns: list[str], label: str = "kind", **changes: object) -> Model:
    settings = make_settings({"shots": "all"}, changes)
    with tempfile.TemporaryDirectory() as folder:
        rows[["path", *columns]].assign(label=rows[label]).to_csv(table := Path(folder, "photos.csv"), index=False)
        index = index_data(table, settings)
        return fit_model(index.images, index.read, settings, marks=index.marks)


def board_rows(draw: Draw) -> Iterator[tuple[str, Callable[[], Figures]]]:
    def marked() -> Figures:
        model = fitted(draw.shots(4), CORNERS)
        return draw.right(model) | draw.located(model)

    def unmarked() -> Figures:
        return draw.right(fitted(draw.shots(16), []))

    def good_only() -> Figures:
        unusual = draw.probabilities(fitted(good, []))["unusual"]
        right = 100 * balanced_accuracy_score(is_bad, unusual > 0.5)
        return {"right": right, "AUROC": 100 * roc_auc_score(is_bad, unusual)}

    def patchcore() -> Figures:
        return {"AUROC": 100 * roc_auc_score(is_bad, patchcore_scores(good["path"], draw.photos["path"]))}

    def kinds() -> Figures:
        chances = draw.probabilities(fitted(draw.shots(16), CORNERS, "label", multi_label=True)).drop(columns="good")
        has = pd.crosstab(draw.test["path"], draw.test["label"]).loc[chances.index, chances.columns] > 0
        return {"AUROC": 100 * roc_auc_score(has, chances)}

    good, is_bad = draw.shots(16).query("kind == 'good'"), draw.photos["kind"] != "good"
    yield "boards, 4 good and 4 defective with boxes", marked
    yield "boards, 16 good and 16 defective without marks", unmarked
    yield "boards, 16 good alone", good_only
    yield "boards, the same for PatchCore on ResNet-50", patchcore
    yield "boards, which of six kinds, from 16 good and 16 with boxes", kinds


def tile_rows(draw: Draw) -> Iterator[tuple[str, Callable[[], Figures]]]:
    def judged(rows: pd.DataFrame, columns: list[str], **changes: Any) -> Figures:
        return draw.right(fitted(rows, columns, **changes))

    draw.photos = draw.photos.sample(frac=1, random_state=0).groupby("kind").head(TEST_TILES)
    for shots in (1, 4, 16):
        rows = draw.shots(shots)
        yield f"tiles, {shots} a class, seen whole", partial(judged, rows, ["group"], **{"patches.encoder": None})
        yield f"tiles, {shots} a class with masks", partial(judged, rows, [*CORNERS, "group"])


def sign_rows(draw: Draw) -> Iterator[tuple[str, Callable[[], Figures]]]:
    def judged(rows: pd.DataFrame, columns: list[str]) -> Figures:
        model = fitted(rows, columns)
        return draw.right(model) | (draw.located(model) if model.locates else {})

    rows = draw.shots(4)
    rows = rows.assign(x=(rows["x0"] + rows["x1"]) / 2, y=(rows["y0"] + rows["y1"]) / 2)
    yield "signs, 4 a class, seen whole", lambda: judged(rows, [])
    yield "signs, the same with boxes", lambda: judged(rows, CORNERS)
    yield "signs, the same with points", lambda: judged(rows, ["x", "y"])
    yield "signs, the same with a box on one sign of two", lambda: judged(rows.drop_duplicates("path"), CORNERS)


def boards(file: Path) -> pd.DataFrame:
    table = pd.read_csv(file, dtype={"panel": str}).rename(columns={"panel": "group"})
    kind = table["label"].where(table["label"] == "good", "defective")
    return table.assign(path=[str(file.resolve().parent / path) for path in table["path"]], kind=kind)


def tiles(folder: Path) -> pd.DataFrame:
    """Every other tile of a class is for testing, with all its exposures."""
    index = index_data(folder)
    numbers = index.images["path"].str.extract(r"(\d+)\.jpg$")[0].astype(int)
    photos = index.images[["path", "label"]].assign(number=numbers).sort_values(["label", "number"])
    tile = photos.groupby("label")["number"].transform(lambda own: (own.diff() > ONE_TILE).cumsum())
    photos = photos.assign(group=photos["label"] + tile.astype(str), split=np.where(tile % 2, "test", "train"))
    table = photos.merge(index.marks, "left")
    return table.assign(path=[str(folder.resolve() / path) for path in table["path"]], kind=table["label"])


def signs(backgrounds: Path, folder: Path, each: int = 16) -> pd.DataFrame:
    """Photos of 512 by 384 pixels with two rings, crosses or triangles of 18 to 30 pixels, or with none."""
    random, kinds, rows = np.random.default_rng(0), ["good", "ring", "cross", "triangle"] * each, []
    for number, (kind, file) in enumerate(
        zip(kinds, random.permutation(np.array(find_images(backgrounds))), strict=False)
    ):
        canvas = ImageDraw.Draw(image := Image.open(file).convert("RGB").resize((512, 384)))
        photo = (str(folder / f"{number}.jpg"), kind, "train" if number < len(kinds) / 2 else "test", str(number))
        rows += [(*photo, *[np.nan] * 4)] * (kind == "good")
        for left in (0, 256) * (kind != "good"):
            x, y, side = (int(own) for own in random.integers([left + 4, 4, 18], [left + 222, 350, 31]))
            ink, box = random.choice(["red", "yellow", "blue", "white", "black", "lime"]), (x, y, x + side, y + side)
            if kind == "ring":
                canvas.ellipse(box, outline=ink, width=3)
            elif kind == "cross":
                canvas.line(box, ink, 3)
                canvas.line((x, y + side, x + side, y), ink, 3)
            else:
                canvas.polygon((x, y + side, x + side, y + side, x + side / 2, y), outline=ink, width=3)
            rows.append((*photo, *box))
        image.save(photo[0], quality=90)
    return pd.DataFrame(rows, columns=["path", "kind", "split", "group", *CORNERS])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--boards", "--tiles", "--backgrounds"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--only", nargs="+", default=[""], help="the starts of the rows' names")
    given = parser.parse_args()
    figures = {}
    logger.setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        sets = [(given.boards, boards, board_rows), (given.tiles, tiles, tile_rows)]
        sets.append((given.backgrounds, lambda path: signs(path, Path(folder)), sign_rows))
        for table, rows_of in ((make(path), rows_of) for path, make, rows_of in sets if path):
            for rows in zip(*(rows_of(Draw(table, seed, given.held_out)) for seed in SEEDS), strict=True):
                if rows[0][0].startswith(tuple(given.only)):
                    figures[rows[0][0]] = pd.DataFrame([measure() for _, measure in rows]).mean()
    table = pd.DataFrame(figures).T.reindex(columns=COLUMNS).rename_axis("learned from")
    print_table("Small details, in percent and as the mean of three draws", table)


if __name__ == "__main__":
    main()
