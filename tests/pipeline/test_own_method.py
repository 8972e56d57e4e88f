"""The tutorial's methods, as it gives them, and what loading their models may run."""

import json
import shlex
import shutil

import pandas as pd
import pytest

from tests.imports import ROOT
from tests.shell import blocks, dvc, run, stages_run, views_encoded
from traitshot import FewShotClassifier, TraitshotError
from traitshot.config.reading import read_settings

TUTORIAL = (ROOT / "docs/own-method.md").read_text(encoding="utf-8")
FILES = {block.partition("\n")[0].removeprefix("# "): block for block in blocks(TUTORIAL, "python")}
START, BLEND, NEAREST, USE = (
    [shlex.split(line) for line in block.replace("\\\n", "").splitlines()] for block in blocks(TUTORIAL, "sh")
)


def follow(folder, file, commands):
    (folder / file).write_text(FILES[file], encoding="utf-8")
    run(folder, *commands[0])
    return dvc(folder, *commands[1][1:])


def test_the_workspace_starts_in_the_papers_setting(photos, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli(*(photos if word == "/data/eurosat" else word for word in START[0][1:]), "-S", "options.weight=4")
    settings = read_settings(tmp_path / "ws/params.yaml")
    assert (settings.data, settings.shots, settings.extra_encoders) == (photos.resolve(), 16, ())
    assert (settings.bct.mpg.focus, settings.bct.mpg.epochs, settings.options) == (0, 30, {"weight": 4})
    with pytest.raises(SystemExit, match="Did you mean 'shots'"):
        cli("init", "other", "-S", "shot=4")
    assert not (tmp_path / "other").exists()


def test_a_path_given_to_init_still_leads_to_its_file(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "traits.csv").write_text("label,text\n")
    cli("init", "ws", "-S", "descriptions=traits.csv", "-S", "class_names=later.csv")
    settings = read_settings(tmp_path / "ws/params.yaml")
    assert (settings.descriptions, settings.class_names.as_posix()) == (tmp_path / "traits.csv", "later.csv")


def test_the_tutorial(workspace, photos, new_photos, tiny, cli, monkeypatch):
    output = follow(workspace, "methods/blend.py", BLEND)
    assert views_encoded(output) == 0
    assert not stages_run(output) & {"extract_support", "extract_query", "train_mpg", "fit_fusion", "fit_baselines"}
    follow(workspace, "methods/nearest.py", NEAREST)
    metrics = json.loads((workspace / "artifacts/metrics.json").read_bytes())
    assert min(metrics[name]["accuracy"] for name in ("blend", "nearest")) > 80

    monkeypatch.chdir(workspace)
    assert FewShotClassifier.load("artifacts/model").model_.head.state["weight"] == 4
    shutil.copytree(new_photos / "green", "new")
    benchmark, fit, predict = ([photos if word == "/data/eurosat" else word for word in line[1:]] for line in USE)
    for command in (benchmark, fit):
        cli(*command, "--backbone", tiny)
    assert set(pd.read_csv("benchmark/results.csv")["method"]) == {"nearest", "blend", "linear_probe"}
    assert cli(*predict).out.count(".png,green,") == 3

    (workspace / "methods/blend.py").write_text(FILES["methods/blend.py"].replace("+ means", "- means"))
    reruns = {"plan", "fit_own", "fit_patches", "save_model", "locate", "evaluate"}
    assert stages_run(dvc(workspace, "repro", "evaluate")) <= reruns
    assert json.loads((workspace / "artifacts/metrics.json").read_bytes())["blend"]["accuracy"] < 50


@pytest.fixture
def model(classifier, photos, tmp_path, monkeypatch):
    """With an own head, whose method is installed as a package only while it is fitted."""
    (info := tmp_path / "site/near-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: near\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[traitshot.methods]\nnearest = near_package:Nearest\n")
    (tmp_path / "site/near_package.py").write_text(FILES["methods/nearest.py"], encoding="utf-8")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "site")
        classifier("nearest").fit(photos).save(tmp_path / "model")
        assert list(FewShotClassifier.load(tmp_path / "model").predict([photos / "red/0.png"])) == ["red"]
    return tmp_path / "model"


def test_loading_runs_no_code_that_came_with_the_model_or_that_it_names(model, tmp_path, monkeypatch):
    code = f"open({str(ran := tmp_path / 'ran')!r}, 'w').close()\n" + FILES["methods/nearest.py"]
    (model / "methods").mkdir()
    for file in (model / "methods/nearest.py", model / "nearest.py", tmp_path / "named.py"):
        file.write_text(code, encoding="utf-8")
    shutil.copy(ROOT / "params.yaml", model)  # so that the folder passes for a workspace
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(model)
    manifest = json.loads((model / "model.json").read_bytes())
    for change in [{}, {"method": "named"}, {"method": "../../named"}, {"head_class": "named:NearestHead"}]:
        (model / "model.json").write_text(json.dumps(manifest | change))
        with pytest.raises(TraitshotError, match="not one of yours"):
            FewShotClassifier.load(".")
    assert not ran.exists()
