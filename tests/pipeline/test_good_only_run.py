import json

import pandas as pd
import pytest

from tests.shell import dvc, set_params
from tests.signs import write_signs
from traitshot.cli.workspace import create_workspace


def test_the_pipeline_learns_from_good_photos_alone_as_fit_does(tiny, classifier, tmp_path):
    parts = {"train": ([()], 8, 2), "test": ([(), ("ring",), ("cross",)], 3, 1)}
    tables = []
    for split, (kinds, each, seed) in parts.items():
        (tmp_path / "data" / split).mkdir(parents=True)
        table = pd.read_csv(write_signs(tmp_path / "data" / split, kinds, each, seed))[["path", "label"]]
        tables.append(table.assign(path=split + "/" + table["path"], split=split))
    pd.concat(tables).to_csv(data := tmp_path / "data/photos.csv", index=False)
    create_workspace(folder := tmp_path / "workspace", data)
    set_params(folder, backbone=tiny, extra_encoders=[], shots="all", patches={"zoom": 1})
    assert "AUROC" in dvc(folder, "repro")

    predictions, finds = (pd.read_parquet(folder / f"artifacts/{name}.parquet") for name in ("predictions", "finds"))
    assert predictions["label"].value_counts().to_dict() == {"unusual": 6, "plain": 3}
    assert json.loads((folder / "artifacts/summary.json").read_bytes())["fusion"]["auroc"] == 100
    assert {*predictions.query("label == 'unusual'")["path"]} <= {*finds["path"]}
    direct = classifier(settings={"patches.zoom": 1}).fit(data)
    expected = direct.predict_proba([data.parent / path for path in predictions["path"]])[:, 1]
    assert predictions["p(unusual)"].to_numpy() == pytest.approx(expected, abs=1e-3)
