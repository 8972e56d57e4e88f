"""The labelling loop, in which no photo is encoded twice."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.speed.timing import Inputs, Row, run, timed
from traitshot.config.settings import Settings
from traitshot.data.images import find_images, read_image_file
from traitshot.encoders.extraction import Extractor

PHOTOS, MOST_PER_CLASS, LABELS = 1000, 50, 80


def labelling_round(inputs: Inputs) -> Iterator[Row]:
    """Three whole processes on a stored pile, against encoding it in a process whose encoders are loaded."""
    pile, labels, model = (inputs.scratch / name for name in ("pile", "labels.csv", "model"))
    truth = _copy_pile(inputs.caltech, pile)
    paths, extractor = list(truth), Extractor.of(Settings())

    def encode(some: list[str]) -> None:
        list(extractor.features(some, lambda path: read_image_file(Path(path))))

    encode(paths[-1:])  # loads the encoders
    encoding, _ = timed(lambda: encode(paths))

    run("traitshot", "suggest", pile, "-n", LABELS, "-o", labels)
    chosen = pd.read_csv(labels)
    chosen.assign(label=chosen["path"].map(truth)).to_csv(labels, index=False)

    def one_round(*options: object) -> list[float]:
        return [
            run("traitshot", "fit", labels, *options, "-o", model).seconds,
            run("traitshot", "suggest", pile, "--model", model, "-o", inputs.scratch / "next.csv").seconds,
            run("traitshot", "review", model, pile, "-o", inputs.scratch / "review.html").seconds,
        ]

    one_round()  # stores the class names' embeddings and the thumbnails
    for work, options in {
        f"a round of `fit`, `suggest` and `review` on {len(paths):,} stored photos, against encoding them": (),
        "the same with `fit --unlabelled`": ("--unlabelled", pile),
    }.items():
        seconds = one_round(*options)
        each = " + ".join(f"{own:.1f}" for own in seconds)
        yield Row(work, encoding, sum(seconds), f"{each} s, or {sum(seconds) / encoding:.0%}")


def _copy_pile(data: Path, pile: Path) -> dict[str, str]:
    """Each copy's class, by its path."""
    photos = pd.Series(find_images(data))
    photos = photos.groupby([photo.parent for photo in photos]).head(MOST_PER_CLASS).head(PHOTOS)
    pile.mkdir()
    return {
        str(shutil.copy(photo, pile.resolve() / f"{number}{photo.suffix}")): photo.parent.name
        for number, photo in enumerate(photos)
    }
