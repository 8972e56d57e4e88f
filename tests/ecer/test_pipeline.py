"""The demo pipeline in a copy of the project, with real DVC to record and rerun its stages."""

import contextlib
import json
import runpy

import pandas as pd
import pytest
import yaml
from PIL import Image

from tests.imports import ROOT, imported_files
from tests.shell import run, set_params
from traitshot.cli.workspace import create_workspace
from traitshot.methods.ecer.method import model_needs

PIPELINE = "stages/ecer/dvc.yaml"
STAGES = yaml.safe_load((ROOT / PIPELINE).read_text())["stages"]
SMALL = {"network": {"widths": [8, 16, 16, 32]}, "pretrain": {"epochs": 8}, "finetune": {"epochs": 2, "steps": 5}}


def repro_in_this_process(folder):
    """Every stage's command, on one import of torch. `dvc commit` fails if a declared file is missing."""
    with contextlib.chdir(folder):
        for stage in STAGES.values():
            runpy.run_module(stage["cmd"].removeprefix("python -m "), run_name="__main__")
    run(folder, "dvc", "commit", "--force", PIPELINE)


def test_the_demo_runs_and_only_its_own_settings_rerun_it(tmp_path, tiny):
    create_workspace(folder := tmp_path / "project", None)
    own = yaml.safe_load((folder / "params.yaml").read_text())["ecer"]
    set_params(folder, ecer={name: own[name] | SMALL[name] for name in SMALL} | {"top_k": 3, "clip": tiny})
    repro_in_this_process(folder)

    results = folder / "artifacts" / "ecer"
    metrics = json.loads((results / "metrics.json").read_text())
    assert list(metrics) == ["ecer", "prototype"]
    assert all(row["accuracy"] > 40 and 0 < row["ci95"] < 3 for row in metrics.values())  # chance is 33
    entities = pd.read_parquet(results / "test" / "entities.parquet")
    assert entities.groupby("label")["selected"].sum().tolist() == [3, 3, 3]
    assert model_needs(results / "model") == (32, tiny)
    assert all(len(set(Image.open(results / name).tobytes())) > 100 for name in ("tsne.png", "maps.png"))

    set_params(folder, data="prompts", shots=2, backbone="RN50", ecer={"evaluation": own["evaluation"] | {"shots": 5}})
    stale = json.loads(run(folder, "dvc", "status", "--json", PIPELINE))
    assert set(stale) == {f"{PIPELINE}:evaluate", f"{PIPELINE}:draw"}
    assert run(folder, "dvc", "repro", f"{PIPELINE}:evaluate").count("Running stage") == 1
    five_shots = json.loads((results / "metrics.json").read_text())
    assert five_shots["prototype"]["accuracy"] > metrics["prototype"]["accuracy"]


def test_a_plain_repro_needs_nothing_of_this_pipeline():
    assert "artifacts/ecer" not in (ROOT / "dvc.yaml").read_text()


@pytest.mark.parametrize("name", ["caption", "embed_captions", "pretrain", "finetune"])
def test_training_depends_on_nothing_of_the_test_classes(name):
    assert not [dependency for dependency in STAGES[name]["deps"] if "/test/" in dependency]


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_the_source_that_it_imports_and_no_other(name):
    listed = {ROOT / path for path in STAGES[name]["deps"] if path.startswith(("pipeline/", "stages/"))}
    imported = imported_files(ROOT / "stages" / "ecer" / f"{name}.py")
    assert all(listed & {file, *file.parents} for file in imported)
    code = [path for path in listed if path.suffix == ".py" or any(path.glob("*.py"))]
    assert all(any(file.is_relative_to(path) for file in imported) for path in code)
