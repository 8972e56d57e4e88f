"""Do the maps show what matters? Hide their top cells, or random ones: python -m benchmarks.masking MODEL DATA"""

from pathlib import Path

import pandas as pd
import torch
import typer

from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set
from traitshot.encoders.runtime import Runtime
from traitshot.model.explaining import explain, hide
from traitshot.model.model import Model

HIDDEN_CELLS = 10
RANDOM_MASKS = 4


def main(model_folder: Path, data: Path, photos: int = 20) -> None:
    model, runtime, read = Model.load(model_folder), Runtime.choose(), DataReader(data)
    torch.manual_seed(0)
    rows, texts = [], [text for entry in model.manifest.classes for text in entry.traits]
    for path in query_set(index_data(data).images)["path"].sample(photos, random_state=0):
        explanation = explain(model, read(path), runtime)
        winner, runner_up = (model.labels.index(str(label)) for label in explanation.classes["label"][:2])
        maps = [explanation.decision_map, *explanation.trait_maps]
        for name, heat in zip(["decision", "best trait"], maps, strict=False):
            top = torch.tensor(heat >= sorted(heat.flat)[-HIDDEN_CELLS])
            # The same shape at a random place. Scattered cells would be an easier comparison.
            moved = [top.roll(torch.randint(1, len(top), (2,)).tolist(), (0, 1)) for _ in range(RANDOM_MASKS)]
            pixels = hide(torch.tensor(explanation.pixels), torch.stack([top & False, top, *moved]))
            features = model.extractor(runtime).encode(pixels)
            odds = model.predict_proba(features)[0].log()
            scores = {"log-odds over the runner-up": odds[:, winner] - odds[:, runner_up]}
            if name == "best trait":
                trait = model.evidence.traits[texts.index(explanation.traits["text"][0])]
                scores["100 × its cosine"] = 100 * features["embedding"].float() @ trait.float()
            rows += [(name, what, float(s[0] - s[1]), float(s[0] - s[2:].mean())) for what, s in scores.items()]
    falls = pd.DataFrame(rows, columns=["map", "score", "top cells", "random cells"])
    falls["top falls more"] = falls["top cells"] > falls["random cells"]
    print("Mean fall\n", falls.groupby(["map", "score"]).mean().round(2).to_string())


if __name__ == "__main__":
    typer.run(main)
