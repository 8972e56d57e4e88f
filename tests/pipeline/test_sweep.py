"""A paper's table: the stage `sweep`, and `benchmark` in a workspace."""

import json
import statistics

import pandas as pd
import pytest
import yaml

from tests.imports import ROOT
from tests.shell import dvc, set_params, views_encoded
from traitshot.cli.workspace import create_workspace
from traitshot.config.settings import Settings

METHODS = {"method": "prototype", "methods": [], "baselines": ["tip_adapter"]}


def test_a_sweep_gives_the_pipelines_own_figures_as_a_table_and_a_curve(first_run, workspace):
    set_params(workspace, **METHODS, shots=2, seed=2, sweep={"shots": [2, 1], "seeds": [1, 2]})
    dvc(workspace, "repro", "evaluate")
    asked = len(first_run.llm.requests)
    assert (views_encoded(dvc(workspace, "repro", "sweep")), len(first_run.llm.requests)) == (0, asked)

    runs = pd.read_csv(workspace / "artifacts/sweep/results.csv").set_index(["method", "shots", "seed"])["accuracy"]
    for method, metrics in json.loads((workspace / "artifacts/metrics.json").read_bytes()).items():
        assert runs[method, 2, 2] == metrics["accuracy"]
    table = pd.read_parquet(workspace / "artifacts/sweep/summary.parquet")
    assert len(table) == 4
    for row in table.itertuples():
        own = [runs[row.method, row.shots, seed] for seed in (1, 2)]
        assert (row.mean, row.std, row.seeds) == pytest.approx((statistics.mean(own), statistics.stdev(own), 2))

    dvc(workspace, "plots", "show", "--out", "plots")
    page = (workspace / "plots/index.html").read_text()
    assert all(text in page for text in ('"method": "tip_adapter"', "photos per class"))


def test_the_sweep_reruns_on_every_setting_that_can_change_its_figures():
    params = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]["sweep"]["params"]
    elsewhere = {"shots", "seed", "executor", "llm", "miss_at_most", "patches", "student"}
    assert set(Settings.model_fields) - {key.partition(".")[0] for key in params} <= elsewhere


def test_benchmark_uses_the_workspaces_settings_and_records_them(photos, tiny, cli, tmp_path, monkeypatch):
    settings = {"backbone": tiny, "extra_encoders": [], "views": 2, "crop": "centre", "sweep.seeds": [5]}
    create_workspace(tmp_path, photos, METHODS | settings | {"llm.api_base": "http://me:secret@localhost"})
    monkeypatch.chdir(tmp_path)
    summary = cli("benchmark", "--shots", 1, "-S", "views=3").out
    assert all(text in summary for text in (tiny, 'crop: "centre"', "views: 3"))
    runs = pd.read_csv("benchmark/results.csv")
    assert runs[["method", "shots", "seed"]].to_numpy().tolist() == [["prototype", 1, 5], ["tip_adapter", 1, 5]]
    recorded = (tmp_path / "benchmark/settings.yaml").read_text()
    assert (yaml.safe_load(recorded)["backbone"], "secret" in recorded + summary) == (tiny, False)
