"""The README's commands and examples, as written, in a fresh clone and with the real encoders."""

import json
import re
import shutil
import sys

import pandas as pd
import pytest
from PIL import Image

from tests.imports import ROOT
from tests.shell import blocks, fresh_clone, run, stages_run, views_encoded
from traitshot.config.settings import Settings

README = (ROOT / "README.md").read_text(encoding="utf-8")
DEMO = ROOT / "examples/fashion-mnist"

# This environment stands in for the one that they would install. test_installed.py does install.
INSTEAD = {
    "make repro": f"make repro VENV={sys.prefix} --old-file={sys.prefix}/.installed",
    "make test": "make test --dry-run",
    "pip install .": "true",
}


def run_block(folder, block):
    """Each command's output, by the command."""
    commands = [line.partition("  #")[0].strip() for line in block.splitlines()]
    return {command: run(folder, "sh", "-c", INSTEAD.get(command, command)) for command in commands}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return fresh_clone(tmp_path_factory.mktemp("clone"))


def test_every_block_is_run_here():
    assert (len(blocks(README, "sh")), len(blocks(README, "python"))) == (3, 1)


def test_the_demo_gives_the_figures_on_the_first_screen_and_then_the_experiments_run(clone):
    first_screen, experiments, _ = blocks(README, "sh")
    assert "from traitshot's model-written set" in run_block(clone, first_screen)["make repro"]
    assert "bct.untrained.accuracy" in run(clone, "dvc", "metrics", "show", "--md", "artifacts/metrics.json")
    metrics = json.loads((clone / "artifacts/metrics.json").read_bytes())
    shown = {method: float(figure) for figure, method in re.findall(r"([\d.]+)% ± [\d.]+  (\w+)", README)}
    assert len(shown) >= 3
    assert {method: metrics[method]["accuracy"] for method in shown} == pytest.approx(shown, abs=6)
    assert metrics["fusion"]["accuracy"] > metrics["bct"]["accuracy"]
    assert metrics.keys() == set(Settings().all_methods)
    for method, own in metrics.items():  # 160 labelled photos must add to what the names alone tell
        assert own["accuracy"] > (55 if method.startswith("zero_shot") else metrics["zero_shot"]["accuracy"]), method
    confidence = 100 * pd.read_parquet(clone / "artifacts/predictions.parquet")["confidence"].mean()
    assert confidence == pytest.approx(metrics["fusion"]["accuracy"], abs=metrics["fusion"]["ci95"])
    assert {"class_cache", "property_cache"} < metrics["bct"].keys() & metrics["bct"]["untrained"].keys()

    again, _, fewer, traits = run_block(clone, experiments).values()
    assert stages_run(again) == set()
    assert (views_encoded(fewer), len(pd.read_parquet(clone / "artifacts/support.parquet"))) == (0, 40)
    assert traits.split()[:3] == ["label", "text", "score"]
    assert "flap" in traits


def test_the_own_photos_route(clone, tmp_path):
    for label in ("bag", "sandal", "trouser"):
        shutil.copytree(DEMO / "train" / label, tmp_path / "photos" / label)
    (tmp_path / "new").mkdir()
    Image.open(DEMO / "test/trouser/00002.png").save(tmp_path / "new/0001.jpg", quality=95)

    run_block(tmp_path, blocks(README, "sh")[2])
    assert pd.read_csv(tmp_path / "answers.csv")[["path", "label"]].to_numpy().tolist() == [["new/0001.jpg", "trouser"]]
    assert Image.open(tmp_path / "why.png").width > 800

    manual = "".join((ROOT / "docs" / page).read_text("utf-8") for page in ("classifier.md", "deploying.md"))
    output = run(tmp_path, sys.executable, "-c", "\n".join(blocks(README, "python") + blocks(manual, "python")))
    assert {"['trouser']", "trouser"} <= set(output.splitlines())
