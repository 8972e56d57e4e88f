"""Calibration and "none of these" on a query set: python -m benchmarks.confidence DATA..."""

from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.metrics import roc_auc_score

from traitshot.config.reading import make_settings
from traitshot.data.index import index_data
from traitshot.data.reader import DataReader
from traitshot.data.splits import query_set, support_set
from traitshot.encoders.runtime import Runtime
from traitshot.evaluation.saved_model import evaluate_model
from traitshot.model.fitting import fit_model
from traitshot.model.prediction import predict, unknown_threshold


def main(data: list[Path], shots: int = 16, method: str = "fusion") -> None:
    settings, runtime = make_settings({"shots": "all", "method": method}), Runtime.choose()
    print("| data | estimate | accuracy | calibration error | AUROC | unknown caught | known refused |")
    print("|---" * 7 + "|")
    for path in data:
        images, read = index_data(path).images, DataReader(path)
        support, queries = support_set(images, shots, settings.seed), query_set(images).assign(split="test")
        model = fit_model(support, read, settings)
        metrics, estimate = evaluate_model(model, queries, read, runtime).metrics, model.manifest.calibration.estimate

        half = pd.Series(model.labels).sample(frac=0.5, random_state=0)
        model = fit_model(support[support["label"].isin(half)], read, settings)
        familiarity = predict(model, queries["path"].tolist(), read, runtime).familiarity
        known, refused = queries["label"].isin(half).to_numpy(), familiarity < unknown_threshold(model)
        shares = 100 * np.array([roc_auc_score(known, familiarity), refused[~known].mean(), refused[known].mean()])
        figures = [estimate.accuracy if estimate else np.nan, metrics["accuracy"], metrics["ece"], *shares]
        print(f"| {path.name} | " + " | ".join(f"{figure:.1f}" for figure in figures) + " |", flush=True)


if __name__ == "__main__":
    typer.run(main)
