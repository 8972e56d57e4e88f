"""The demo pipeline in a copy of the project, with real DVC to record and rerun its stages."""

import contextlib
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from benchmarks.ecer import EXPERIMENTS
from benchmarks.ecer import main as ablations
from stages.ecer.inputs import read_semantics
from stages.ecer.testing import read_test
from tests.fake_llm import FakeLLM
from tests.imports import ROOT
from tests.shell import run, set_params
from traitshot.cli.workspace import add_ecer, create_workspace
from traitshot.config.reading import make_settings, read_settings
from traitshot.data.classes import class_table
from traitshot.methods.ecer.data.entities import entities_of
from traitshot.methods.ecer.data.loading import image_loader
from traitshot.methods.ecer.evaluation.figures import first_episode, pattern_maps
from traitshot.methods.ecer.method import model_needs

PIPELINE = "stages/ecer/dvc.yaml"
STAGES = yaml.safe_load((ROOT / "stages/ecer/pipeline.yaml").read_text())["stages"]
SMALL = {"network": {"widths": [8, 16, 16, 32]}, "pretrain": {"epochs": 8}, "finetune": {"epochs": 2, "steps": 5}}


def repro_in_this_process(folder):
    """Every stage's command, on one import of torch. `dvc commit` fails if a declared file is missing."""
    with contextlib.chdir(folder):
        for stage in STAGES.values():
            runpy.run_module(stage["cmd"].removeprefix("python -m "), run_name="__main__")
    run(folder, "dvc", "commit", "--force", PIPELINE)


def assert_maps_light_the_object(folder):
    photo = np.zeros((224, 224, 3), np.uint8)
    photo[40:88, 136:184] = 255  # in rows 1 and 2, and columns 4 and 5
    with contextlib.chdir(folder):
        settings = read_settings(Path("params.yaml"))
        network, images, episodes = read_test(settings)
        scene = first_episode(network, images, read_semantics("test"), episodes)
    for own in np.concatenate(pattern_maps(scene, photo, image_loader(settings))):
        assert own[1:3, 4:6].max() == own.max() > 0 and own[5:].max() < own.max() / 100


def test_the_demo_runs_and_only_its_own_settings_rerun_it(tmp_path, tiny):
    create_workspace(folder := tmp_path / "project", None)
    add_ecer(folder)
    own = yaml.safe_load((folder / "params.yaml").read_text())["ecer"]
    small = {name: own[name] | SMALL[name] for name in SMALL}
    set_params(folder, ecer=small | {"preset": "demo", "top_k": 3, "clip": tiny})
    repro_in_this_process(folder)

    results = folder / "artifacts" / "ecer"
    metrics = json.loads((results / "metrics.json").read_text())
    assert list(metrics) == ["ecer", "prototype"]
    assert all(row["accuracy"] > 40 and 0 < row["ci95"] < 3 for row in metrics.values())  # chance is 33
    entities = pd.read_parquet(results / "test" / "entities.parquet")
    assert entities.groupby("label")["selected"].sum().tolist() == [3, 3, 3]
    assert model_needs(results / "model") == (32, tiny)
    assert all(len(set(Image.open(results / name).tobytes())) > 100 for name in ("tsne.png", "maps.png"))
    assert_maps_light_the_object(folder)

    set_params(folder, data="prompts", shots=2, backbone="RN50", ecer={"evaluation": own["evaluation"] | {"shots": 5}})
    stale = json.loads(run(folder, "dvc", "status", "--json", PIPELINE))
    assert set(stale) == {f"{PIPELINE}:{name}" for name in ("watch", "evaluate", "draw")}
    assert run(folder, "dvc", "repro", f"{PIPELINE}:evaluate").count("Running stage") == 2  # with watch
    five_shots = json.loads((results / "metrics.json").read_text())
    assert five_shots["prototype"]["accuracy"] > metrics["prototype"]["accuracy"]


def test_the_default_preset_runs_on_the_three_test_classes_of_the_demo(tmp_path, tiny, capsys):
    create_workspace(folder := tmp_path / "project", None)
    add_ecer(folder)
    own = yaml.safe_load((folder / "params.yaml").read_text())["ecer"]
    set_params(folder, ecer={"finetune": own["finetune"] | SMALL["finetune"], "top_k": 3, "clip": tiny})
    repro_in_this_process(folder)
    metrics = json.loads((folder / "artifacts" / "ecer" / "metrics.json").read_text())
    assert list(metrics) == ["ecer", "prototype", "zero_shot", "fusion"]
    assert "600 3-way 1-shot episodes" in capsys.readouterr().err


def test_the_llm_is_asked_only_for_entities_and_is_told_the_domain(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
    with FakeLLM() as server:
        llm = {"model": server.model, "api_base": server.api_base}
        table = entities_of(class_table(["fox", "wolf"]), make_settings({"llm": llm, "domain": "night cameras"}))
    assert set(table["kind"]) == {"entity"}
    assert ["night cameras" in str(request.body) for request in server.requests] == [True, True]


def test_an_ablation_table_comes_from_one_command(tiny, capsys):
    small = ["network.widths=[4,4,8,8]", "pretrain.epochs=1", "finetune.epochs=1", "finetune.steps=1", f"clip={tiny}"]
    data = [f"data={ROOT / 'examples/fashion-mnist'}", "images_per_class=16", "evaluation.ways=3"]
    ablations(["table4"], [1], [f"ecer.{setting}" for setting in small + data])
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines()[2:6]]
    assert [row[0] for row in rows] == list(EXPERIMENTS["table4"])
    assert len({row[-1] for row in rows}) == 1  # one backbone, so one baseline
    assert len({row[1] for row in rows}) > 1


def test_a_plain_repro_needs_nothing_of_this_pipeline():
    assert "artifacts/ecer" not in (ROOT / "dvc.yaml").read_text()


@pytest.mark.parametrize("name", ["caption", "embed_captions", "pretrain", "finetune"])
def test_training_depends_on_nothing_of_the_test_classes(name):
    assert not [dependency for dependency in STAGES[name]["deps"] if "/test/" in dependency]
