"""The package outside the checkout. Each new environment borrows this one's dependencies."""

import sys
import sysconfig
import venv

import pytest

from tests.imports import ROOT
from tests.shell import fresh_clone, run, set_params
from traitshot.cli.workspace import create_workspace, upgrade_workspace
from traitshot.core.errors import TraitshotError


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
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(tmp_path, tools / "python", "-m", "pip", "install", *options, target)
    assert str(packages) in run(tmp_path, tools / "python", "-c", "import traitshot; print(traitshot.__file__)")

    command, workspace = tools / "traitshot", tmp_path / "workspace"
    run(tmp_path, command, "init", workspace, "--data", photos)
    set_params(workspace, backbone=tiny, extra_encoders=[], baselines=[])
    run(workspace, "dvc", "repro", "dvc.yaml" if source == "wheel" else "describe", tools=tools)
    run(tmp_path, command, "fit", photos, "-o", "model", "--backbone", tiny, "-S", "extra_encoders=[]")
    model = workspace / "artifacts/model" if source == "wheel" else "model"
    assert "0.png,red," in run(tmp_path, command, "predict", model, photos / "red/0.png")


def test_an_upgrade_replaces_the_code_and_keeps_the_users_files(tmp_path, photos):
    create_workspace(tmp_path, photos)
    (tmp_path / "stages/index.py").write_text("old")
    with pytest.raises(TraitshotError, match="uncommitted changes"):
        upgrade_workspace(tmp_path)
    (tmp_path / "prompts/entities.txt").write_text("mine")
    (tmp_path / "params.yaml").write_text("shots: 3  # mine\n")
    run(tmp_path, "git", "commit", "--all", "--message", "An older release")
    upgrade_workspace(tmp_path)
    assert (tmp_path / "stages/index.py").read_bytes() == (ROOT / "stages/index.py").read_bytes()
    assert (tmp_path / "prompts/entities.txt").read_text() == "mine"
    params = (tmp_path / "params.yaml").read_text()
    assert params.startswith("shots: 3  # mine\n")
    assert "top_m: 3" in params
