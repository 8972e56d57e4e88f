"""Made-up photos whose classes differ only in a small drawn sign."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

INKS = ["red", "yellow", "blue", "white"]


def draw_sign(image, kind, box, ink):
    canvas, (x0, y0, x1, y1) = ImageDraw.Draw(image), box
    if kind == "ring":
        canvas.ellipse(box, outline=ink, width=(x1 - x0) // 7)
    else:
        canvas.line(box, ink, (x1 - x0) // 7)
        canvas.line((x0, y1, x1, y0), ink, (x1 - x0) // 7)


def write_signs(root, kinds, each, seed=0, size=(280, 224), sign=32):
    """`each` photos for every tuple of `kinds` of sign, and a table of their boxes. One with none is "plain"."""
    random, rows = np.random.default_rng(seed), []
    for number, own in enumerate(kinds * each):
        blotches = random.normal((90, 130, 80), 30, (9, 9, 3)).clip(0, 255).astype(np.uint8)
        image, name = Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC), f"{number:03}.png"
        for place, kind in enumerate(own):
            part = size[0] // len(own)
            x, y = (int(random.integers(8, side - sign - 8)) for side in (part, size[1]))
            draw_sign(image, kind, box := (x + place * part, y, x + place * part + sign, y + sign), random.choice(INKS))
            rows.append((name, kind, *box))
        rows += [] if own else [(name, "plain", *[None] * 4)]
        image.save(root / name)
    pd.DataFrame(rows, columns=["path", "label", "x0", "y0", "x1", "y1"]).to_csv(root / "boxes.csv", index=False)
    return root / "boxes.csv"
