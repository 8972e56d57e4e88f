"""The package outside the checkout. Each new environment borrows this one's dependencies."""

import sys
import venv
from pathlib import Path

import pytest

from tests.shell import fresh_clone, run, set_params


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    return fresh_clone(tmp_path_factory.mktemp("repository"))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_traitshot_makes_a_working_workspace(source, repository, photos, tiny, tmp_path):
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(repository, sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path)
        target = next(tmp_path.glob("*.whl"))
    venv.create(tmp_path / "venv", symlinks=True)
    tools, packages = tmp_path / "venv/bin", next(tmp_path.glob("venv/lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(tmp_path, tools / "python", "-m", "pip", "install", *options, target)
    assert str(packages) in run(tmp_path, tools / "python", "-c", "import traitshot; print(traitshot.__file__)")

    command, workspace = tools / "traitshot", tmp_path / "workspace"
    run(tmp_path, command, "init", workspace, "--data", photos)
    assert not list(workspace.rglob("*.py"))
    set_params(workspace, backbone=tiny, extra_encoders=[], methods=[], baselines=[])
    run(workspace, "dvc", "repro", "dvc.yaml" if source == "wheel" else "draw_shots", tools=tools)
    if source == "wheel":
        assert "0.png,red," in run(tmp_path, command, "predict", workspace / "artifacts/model", photos / "red/0.png")
