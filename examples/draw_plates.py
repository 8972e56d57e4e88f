"""Draw brushed metal plates, some with a scratch or a dent: python draw_plates.py FOLDER

FOLDER/boxes.csv marks the flaws of twelve plates, and FOLDER/new has three more.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

SIDE, REACH = 420, 16
random = np.random.default_rng(0)


def plate(*flaws: str) -> tuple[Image.Image, list[tuple[object, ...]]]:
    """The picture, and each flaw's label and box."""
    grain = Image.fromarray(random.normal(0, 7, (SIDE, 14)).astype(np.float32)).resize((SIDE, SIDE))
    light = random.uniform(135, 175) + random.uniform(-35, 35) * np.linspace(-1, 1, SIDE) + np.asarray(grain)
    canvas = ImageDraw.Draw(image := Image.fromarray((light[..., None] * [0.96, 1, 1.06]).astype(np.uint8)))
    for x in (34, SIDE - 34):
        for y in (34, SIDE - 34):
            canvas.circle((x, y), 13, (45, 48, 55), (215, 220, 228), 2)
    marks = []
    for number, flaw in enumerate(flaws):
        x, y = random.integers(70, SIDE - 70), 70 + (number + random.uniform(0.2, 0.8)) * (SIDE - 140) // len(flaws)
        if flaw == "scratch":
            dx, dy = random.choice([-1, 1]) * random.uniform(7, 13), random.uniform(9, 13)
            canvas.line((x - dx, y - dy, x + 2, y, x + dx, y + dy), (235, 238, 242), 2)
        else:
            canvas.circle((x + 1, y + 2), 8, (205, 210, 218))
            canvas.circle((x, y), 8, (105, 110, 120))
        marks.append((flaw, x - REACH, y - REACH, x + REACH, y + REACH))
    return image.filter(ImageFilter.GaussianBlur(0.7)), marks


if __name__ == "__main__":
    folder, rows = Path(sys.argv[1]), []
    for part in ("labelled", "new"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    for number, flaws in enumerate([(), ("scratch",), ("dent",)] * 4):
        image, marks = plate(*flaws)
        image.save(folder / (name := f"labelled/{number}.png"))
        rows += [(name, *mark) for mark in marks or [("good", *[None] * 4)]]
    pd.DataFrame(rows, columns=["path", "label", "x0", "y0", "x1", "y1"]).to_csv(folder / "boxes.csv", index=False)
    for number, flaws in enumerate([("scratch", "dent"), ("dent",), ("dent", "scratch", "scratch")]):
        plate(*flaws)[0].save(folder / f"new/{number}.png")
