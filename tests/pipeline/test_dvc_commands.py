"""DVC's own commands, in a workspace as `init` and one `dvc repro` leave it."""

import json
import re
import shlex
import shutil
import stat

import pytest

from tests.imports import ROOT
from tests.shell import dvc, run, stages_run


def quietly(folder, *arguments):
    output = run(folder, "dvc", *arguments)
    assert not re.search("WARNING|ERROR", output), output
    return output


def test_experiments_can_be_run_shown_and_applied_without_a_warning(workspace, monkeypatch):
    quietly(workspace, "status")
    quietly(workspace, "exp", "run", "--name", "fewer", "-S", "ecer.top_k=3")  # reruns nothing but `watch`
    dvc(workspace, "exp", "run", "-S", "shots=2", "-S", "seed=2", "-S", "ecer.top_k=10")
    quietly(workspace, "exp", "apply", "fewer")
    shutil.rmtree(workspace / "artifacts/model")
    quietly(workspace, "checkout")
    assert json.loads((workspace / "artifacts/model/model.json").read_bytes())["settings"]["shots"] == 16
    assert "fusion.accuracy" in quietly(workspace, "metrics", "show")
    plots = json.loads(quietly(workspace, "plots", "diff", "--json"))["data"]
    assert {name.split("/")[-1] for name in plots} == {
        "confusion.json",
        "mpg_loss.json",
        "cache_loss.json",
        "curve.json",
    }

    monkeypatch.setenv("COLUMNS", "400")
    documented = re.search(r"^dvc (exp show.*?)(  #.*)?$", (ROOT / "docs/experiments.md").read_text("utf-8"), re.M)
    table = quietly(workspace, *shlex.split(documented[1]))
    assert all(column in table for column in ("fusion.accuracy", "bct.accuracy", "shots", "seed"))
    assert "!" not in table  # which a commit without results shows, in place of the first run
    assert max(map(len, table.splitlines())) <= 120


def test_a_clone_that_pulls_has_nothing_to_rerun(workspace, tmp_path, empty_store):
    dvc(workspace, "remote", "add", "--default", "shelf", tmp_path / "remote")
    quietly(workspace, "push")
    run(tmp_path, "git", "clone", workspace, clone := tmp_path / "clone")
    shutil.copy(workspace / ".dvc/config", clone / ".dvc/config")
    quietly(clone, "pull")
    assert stages_run(dvc(clone, "repro")) == set()
    assert (clone / "artifacts/model/model.json").is_file()


@pytest.mark.parametrize("way", ["--temp", "--queue"])
def test_experiments_in_their_own_folders_share_the_store(workspace, way):
    run(workspace, "git", "reset", "--soft", "HEAD~")  # as the first `dvc repro` left it
    arguments = ("exp", "run", way, "--name", "two", "-S", "shots=2", "extract_support")
    output = dvc(workspace, *arguments)
    if way == "--queue":
        run(workspace, "dvc", "exp", "run", "--run-all")
        output = run(workspace, "dvc", "queue", "logs", "two")
    assert "Encoded 0 image views; 24 came from the store." in output
    assert "WARNING" not in output


def test_photos_inside_the_workspace_stay_out_of_git(first_run, workspace):
    shutil.copytree(first_run.data, workspace / "my photos")
    dvc(workspace, "exp", "run", "--name", "own", "-S", "data=my photos", "index")
    run(workspace, "git", "add", "--all")
    assert ".png" not in run(workspace, "git", "log", "--all", "--name-only") + run(workspace, "git", "ls-files")


def test_added_photos_stay_writable(first_run, workspace):
    dvc(workspace, "add", photos := shutil.copytree(first_run.data, workspace / "photos"))
    assert all(file.stat().st_mode & stat.S_IWUSR and file.stat().st_nlink == 1 for file in photos.rglob("*.png"))
