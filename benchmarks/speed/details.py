"""`locate`, against a plain fp32 loop over the same tiles, and on one very large photo."""

import sys
from collections.abc import Iterator

import numpy as np
import torch
import transformers
from PIL import Image

from benchmarks.speed.timing import ROOT, Inputs, Row, fastest, run
from traitshot import FewShotClassifier

PHOTOS, SIDE, TILE = 12, 640, 224
STARTS = (0, 196, 392)  # of the nine tiles, once a photo has 616 pixels a side


def details(inputs: Inputs) -> Iterator[Row]:
    run(sys.executable, ROOT / "examples/draw_plates.py", folder := inputs.scratch / "plates")
    (classifier := FewShotClassifier().fit(folder / "boxes.csv")).save(folder / "model")
    photos = [inputs.scratch / f"{number}.jpg" for number in range(PHOTOS)]
    for number, photo in enumerate(photos):
        Image.open(folder / f"labelled/{number}.png").resize((SIDE, SIDE)).save(photo)
    network = transformers.AutoModel.from_pretrained("facebook/dinov2-small").eval()

    @torch.no_grad()
    def plain() -> None:
        for photo in photos:
            pixels = torch.tensor(np.array(Image.open(photo).resize((STARTS[-1] + TILE,) * 2))).permute(2, 0, 1) / 255
            tiles = [pixels[:, y : y + TILE, x : x + TILE] for y in STARTS for x in STARTS]
            network(torch.stack(tiles), output_hidden_states=True)

    baseline, ours = fastest(plain) / PHOTOS, fastest(lambda: classifier.locate(photos)) / PHOTOS
    yield Row(f"locate, a photo of {SIDE} pixels", baseline, ours, "against a plain fp32 loop over the same tiles")

    large = np.tile(np.array(Image.open(photos[1])), (10, 13, 1))[:6000, :8000]
    Image.fromarray(large).save(inputs.scratch / "large.jpg")
    process = run("traitshot", "locate", folder / "model", inputs.scratch / "large.jpg")
    note = f"{process.gigabytes:.1f} GB, against that loop's time for as many pixels"
    yield Row("locate, a photo of 48 megapixels", baseline * 48e6 / SIDE**2, process.seconds, note)
