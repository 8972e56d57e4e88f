"""Near-copies: python -m benchmarks.groups estimates DATA... | joined DATA... --sheets FOLDER | scale"""

import io
import time
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.encoded import print_table
from traitshot.config.settings import Settings
from traitshot.data.groups import copies_among
from traitshot.data.images import load_image
from traitshot.data.index import build_index, screen
from traitshot.data.near_copies.alignment import matches
from traitshot.data.near_copies.signatures import SIDE, signature_of, stacked
from traitshot.data.reader import DataReader
from traitshot.data.splits import is_training, support_set
from traitshot.encoders.extraction import Reader
from traitshot.model.fitting import fit_model

VERSIONS = 3
TILE, SHEET_WIDTH, GROUPS_SHOWN = 64, 1536, 150

app = typer.Typer()


def altered(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """As an export's augmentation leaves it: maybe mirrored, cropped by up to 20% and turned by up to 15 degrees."""
    if rng.random() < 0.5:
        image = ImageOps.mirror(image)
    if rng.random() < 0.6:
        left, top = rng.uniform(0, cut := rng.uniform(0, 0.2), 2)
        box = np.array([left, top, left + 1 - cut, top + 1 - cut]) * (image.size * 2)
        image = image.resize(image.size, box=tuple(box))
    if rng.random() < 0.6:
        image = image.rotate(rng.uniform(-15, 15), Image.Resampling.BILINEAR)
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.75, 1.25))


def exported(originals: pd.DataFrame, read: Reader, rng: np.random.Generator) -> tuple[pd.DataFrame, Reader]:
    """An index of altered versions under random names, each with its `original`."""
    files, rows = {}, []
    for path, label in zip(originals["path"], originals["label"], strict=True):
        for _ in range(VERSIONS):
            altered(load_image(read(path)), rng).save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(70, 96)))
            files[name := rng.bytes(8).hex()] = file.getvalue()
            rows.append({"path": name, "label": label, "original": path})
    return screen(table := pd.DataFrame(rows), files.__getitem__).images.merge(table), files.__getitem__


@app.command()
def estimates(data: list[Path], ways: int = 6, photos: int = 48, seed: int = 0, views: int = 1) -> None:
    """The estimate from unrelated training photos, and from three altered versions of each under random names."""
    rows = []
    for path in data:
        rng, read = np.random.default_rng(seed), DataReader(path)
        images = build_index([path]).images.sort_values("digest").drop_duplicates("group")
        labels = rng.permutation(sorted(set(images["label"])))[:ways]
        images = support_set(images[images["label"].isin(labels) & is_training(images)], "all", seed, hold_out=False)
        originals = images.sample(frac=1, random_state=seed).groupby("label").head(photos // len(labels))
        versions, read_version = exported(originals, read, rng)
        true_groups = versions.groupby("original")["digest"].transform("min")
        fits: dict[str, tuple[pd.DataFrame, Reader]] = {
            "originals": (originals, read),
            "versions": (versions, read_version),
            "true groups": (versions.assign(group=true_groups), read_version),
            "no groups": (versions.assign(group=versions["digest"]), read_version),
        }
        found = {
            name: fit_model(*own, Settings(shots="all", views=views)).manifest.calibration.estimate
            for name, own in fits.items()
        }
        counts = {"set": path.name, "photos": len(originals), "groups found": versions["group"].nunique()}
        rows.append(counts | {name: estimate and estimate.accuracy for name, estimate in found.items()})
    print_table("The estimate, in percent", pd.DataFrame(rows).set_index("set"))


@app.command()
def joined(data: list[Path], sheets: Path | None = None) -> None:
    """How many photos join another's group. The contact sheets show a sample of the groups, to be judged by eye."""
    rows = []
    for path in data:
        images = build_index([path]).images
        sizes = images["group"].value_counts()
        rows.append(
            {"set": path.name, "photos": len(images), "joined": len(images) - len(sizes), "largest": sizes.max()}
        )
        if sheets:
            shown = images[images["group"].isin(sorted(sizes.index[sizes > 1])[:GROUPS_SHOWN])]
            contact_sheet(shown, DataReader(path)).save(sheets / f"{path.name}.jpg")
    print_table("Photos joined to others", pd.DataFrame(rows).set_index("set"))


def contact_sheet(images: pd.DataFrame, read: DataReader) -> Image.Image:
    places, x, y = {}, 0, 0
    for _, paths in images.groupby("group")["path"]:
        for path in paths:
            x, y = (0, y + TILE + 6) if x + TILE > SHEET_WIDTH else (x, y)
            places[path], x = (x, y), x + TILE
        x += TILE // 4
    sheet = Image.new("RGB", (SHEET_WIDTH, y + TILE), "orange")
    for path, place in places.items():
        sheet.paste(load_image(read(path), TILE).resize((TILE, TILE)), place)
    return sheet


@app.command()
def scale(sizes: list[int]) -> None:
    """Processor time on random pictures with the spectrum of photos. One in ten is an altered copy of another."""
    rows, rng = [], np.random.default_rng(0)
    falling = 1 / (np.hypot(*np.meshgrid(np.fft.rfftfreq(2 * SIDE), np.fft.fftfreq(2 * SIDE))) + 0.01) ** 1.3
    for size in sizes:
        signatures, pairs = list[bytes](), size // 10
        for number in range(size - pairs):
            field = np.fft.irfft2(falling * np.exp(2j * np.pi * rng.random(falling.shape)))
            image = Image.fromarray((128 + 40 * field / field.std()).clip(0, 255).astype(np.uint8))
            signatures += map(signature_of, [image, altered(image, rng)] if number < pairs else [image])
        order, start = rng.permutation(size), time.process_time()
        found = copies_among(matches(stacked(signatures)[order]), np.full(size, ""))[order.argsort()]
        seconds, right = time.process_time() - start, (found[: 2 * pairs : 2] == found[1 : 2 * pairs : 2]).sum()
        figures = {"ms a photo": 1000 * seconds / size, "copies found, %": 100 * right / pairs}
        rows.append({"photos": size, "seconds": seconds, **figures, "wrongly joined": size - len(set(found)) - right})
    print_table("Finding near-copies", pd.DataFrame(rows).set_index("photos"))


if __name__ == "__main__":
    app()
