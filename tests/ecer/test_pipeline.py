"""The demo pipeline under real DVC, in a copy of the project."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml
from PIL import Image

from tests.imports import ROOT, imported_files
from traitshot.ecer.head import model_needs
from traitshot.workspace import create_workspace

PIPELINE = "stages/ecer/dvc.yaml"
STAGES = yaml.safe_load((ROOT / PIPELINE).read_text())["stages"]


def dvc(folder, *arguments):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(folder.parent / "dvc-site")}
    result = subprocess.run(["dvc", *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def change(folder, edit):
    params = yaml.safe_load((folder / "params.yaml").read_text())
    edit(params)
    (folder / "params.yaml").write_text(yaml.safe_dump(params))


def shrink(params):
    params["ecer"]["network"]["widths"] = [8, 16, 16, 32]
    params["ecer"]["pretrain"]["epochs"] = 8
    params["ecer"]["finetune"] |= {"epochs": 2, "steps": 5}
    params["ecer"]["top_k"] = 3


def test_the_demo_runs_and_only_its_own_settings_rerun_it(tmp_path):
    create_workspace(folder := tmp_path / "project", None)
    change(folder, shrink)
    dvc(folder, "repro", PIPELINE)

    results = folder / "artifacts" / "ecer"
    metrics = json.loads((results / "metrics.json").read_text())
    assert list(metrics) == ["ecer", "prototype"]
    assert all(own["accuracy"] > 40 and 0 < own["ci95"] < 3 for own in metrics.values())  # chance is 33
    entities = pd.read_parquet(results / "test" / "entities.parquet")
    assert entities.groupby("label")["selected"].sum().tolist() == [3, 3, 3]
    assert model_needs(results / "model") == (32, "ViT-B-32")
    assert all(len(set(Image.open(results / name).tobytes())) > 100 for name in ("tsne.png", "maps.png"))

    def elsewhere(params):
        params |= {"data": "prompts", "shots": 2, "backbone": "RN50", "descriptions": "params.yaml"}
        params["ecer"]["evaluation"]["shots"] = 5

    change(folder, elsewhere)
    assert list(json.loads(dvc(folder, "status", "--json", PIPELINE))) == [f"{PIPELINE}:evaluate", f"{PIPELINE}:draw"]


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
