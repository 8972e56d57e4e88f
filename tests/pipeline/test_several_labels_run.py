import json

import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from tests.samples import write_mixtures
from tests.shell import dvc, set_params
from traitshot import FewShotClassifier
from traitshot.cli.workspace import create_workspace


def test_the_pipeline_learns_several_labels_as_fit_does(tiny, classifier, tmp_path):
    (data := tmp_path / "data").mkdir()
    truth = pd.read_csv(write_mixtures(data, 5), index_col="path").notna()
    create_workspace(folder := tmp_path / "workspace", data, {"multi_label": True})
    set_params(folder, backbone=tiny, extra_encoders=[], shots=6)
    assert "Mean average precision" in dvc(folder, "repro")

    support, predictions = (
        pd.read_parquet(folder / f"artifacts/{name}.parquet") for name in ("support", "predictions")
    )
    shown = truth.loc[support["path"]]
    assert shown.sum().min() >= 6 and not shown.any(axis=1).all() and not {*support["path"]} & {*predictions["path"]}
    chances = predictions[[f"p({label})" for label in truth]]
    summary = json.loads((folder / "artifacts/summary.json").read_bytes())["fusion"]
    expected = 100 * average_precision_score(truth.loc[predictions["path"]], chances)
    assert summary["mean_average_precision"] == pytest.approx(expected, abs=0.01)

    queries = [data / path for path in predictions["path"]]
    direct = classifier(multi_label=True).fit([data / path for path in shown.index], shown).predict_proba(queries)
    assert direct == pytest.approx(chances.to_numpy(), abs=1e-3)
    assert FewShotClassifier.load(folder / "artifacts/model").multi_label
