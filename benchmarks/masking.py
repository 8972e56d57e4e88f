"""Do the maps show what matters? Hide their top cells, or random ones: python -m benchmarks.masking MODEL DATA"""

from pathlib import Path

import pandas as pd
import torch
import typer

from traitshot.data.index import index_data
from traitshot.data.reader import open_data
from traitshot.data.splits import query_set
from traitshot.encoders.runtime import Runtime
from traitshot.explaining import explain, hide
from traitshot.model import Model

HIDDEN_CELLS = 10
RANDOM_MASKS = 4


def main(model_folder: Path, data: Path, photos: int = 20) -> None:
    model, runtime, read = Model.load(model_folder), Runtime.choose(), open_data(data)
    torch.manual_seed(0)
    rows = []
    for path in query_set(index_data(data).images)["path"].sample(photos, random_state=0):
        explanation = explain(model, read(path), runtime)
        winner, runner_up = (model.labels.index(str(label)) for label in explanation.classes["label"][:2])
        maps = [explanation.decision_map, *explanation.trait_maps]
        for name, heat in zip(["decision", "best trait"], maps, strict=False):
            top = torch.tensor(heat >= sorted(heat.flat)[-HIDDEN_CELLS])
            # The same shape at a random place. Scattered cells would be an easier comparison.
            moved = [top.roll(torch.randint(1, len(top), (2,)).tolist(), (0, 1)) for _ in range(RANDOM_MASKS)]
            pixels = hide(torch.tensor(explanation.pixels), torch.stack([top & False, top, *moved]))
            odds = model.judge(model.extractor(runtime).encode(pixels))[0].log()
            lead = odds[:, winner] - odds[:, runner_up]
            rows.append((name, float(lead[0] - lead[1]), float(lead[0] - lead[2:].mean())))
    falls = pd.DataFrame(rows, columns=["map", "top cells", "random cells"])
    falls["top falls more"] = falls["top cells"] > falls["random cells"]
    print("Mean fall of the winner's log-odds over the runner-up\n", falls.groupby("map").mean().round(2))


if __name__ == "__main__":
    typer.run(main)
