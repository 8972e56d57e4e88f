"""Do the maps show what matters? Hide their top cells, or random ones: python -m benchmarks.masking MODEL DATA"""

from pathlib import Path

import pandas as pd
import torch
import typer

from traitshot.core.occlusion import hide
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set
from traitshot.encoders.runtime import Runtime
from traitshot.explanation.explaining import explain
from traitshot.model.model import Model

HIDDEN_CELLS = 10
RANDOM_MASKS = 4


def main(model_folder: Path, data: Path, photos: int = 20) -> None:
    model, runtime, read = Model.load(model_folder), Runtime.choose(), DataReader(data)
    extractor, rows = model.extractor(runtime), []
    torch.manual_seed(0)
    for path in query_set(index_data(data).images)["path"].sample(photos, random_state=0):
        explanation, views = explain(model, read(path), runtime), extractor.render(read(path))
        winner = model.labels.index(str(explanation.classes["label"][0]))
        for text, heat in [("", explanation.decision_map), *explanation.trait_maps.items()][:2]:
            top = torch.tensor(heat >= sorted(heat.flat)[-HIDDEN_CELLS])
            # The same shape at a random place. Scattered cells would be an easier comparison.
            moved = [top.roll(torch.randint(1, len(top), (2,)).tolist(), (0, 1)) for _ in range(RANDOM_MASKS)]
            cells = torch.stack([top & False, top, *moved])
            features = extractor.encode([hide(view, cells) for view in views])
            images = [{name: value[[row]] for name, value in features.items()} for row in range(len(cells))]
            head = model.head.deciding(images[0])
            scores = torch.stack([head.trait_shares(own)[text] for own in images]) if text else head.scores(features)
            own = scores[:, winner] - scores.mean(1)
            rows.append(("best trait" if text else "answer", float(own[0] - own[1]), float(own[0] - own[2:].mean())))
    falls = pd.DataFrame(rows, columns=["map", "top cells", "random cells"])
    falls["top falls more"] = falls["top cells"] > falls["random cells"]
    print("Mean fall\n", falls.groupby("map").mean().round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
