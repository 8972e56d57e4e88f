"""`init --upgrade` on workspaces that release 0.1.0 writes, from this repository's history."""

import json
import shutil
import sys

import pytest
import yaml

from tests.imports import ROOT
from tests.shell import commit, dvc, run, set_params
from traitshot.cli.workspace import ECER, create_workspace

RELEASE = "9e702b6"
BASELINES = "pipeline/traitshot/heads/baselines"
OWN_STAGE = """from stages.stage import ARTIFACTS, read, run
from traitshot.metrics import interval

if __name__ == "__main__":
    run(lambda settings: (ARTIFACTS / "count.txt").write_text(f"{len(read('support'))} {interval(50, 9):.0f}"))
"""
OWN_ENTRY = """stages:
  count:  # mine
    cmd: python -m stages.count
    deps: [artifacts/support.parquet, stages/count.py, stages/stage.py, pipeline/traitshot/metrics.py]
    outs: [artifacts/count.txt]
"""


@pytest.fixture(scope="module")
def written_by_the_release(tmp_path_factory, photos):
    root = tmp_path_factory.mktemp("release")
    run(ROOT, "git", "archive", "--output", root / "release.tar", RELEASE, ":!examples")
    run(root, "tar", "-xf", "release.tar")
    code = "from traitshot.cli import main; main()"
    run(root, "env", "PYTHONPATH=pipeline", sys.executable, "-c", code, "init", "ws", "--data", photos)
    return root / "ws"


@pytest.fixture
def old(written_by_the_release, tmp_path):
    return shutil.copytree(written_by_the_release, tmp_path / "ws")


def edit(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")


def test_an_untouched_workspace_becomes_like_a_new_one_but_keeps_its_settings(old, photos, cli, tmp_path):
    edit(old / "params.yaml", "seed: 1 ", "seed: 7  # mine ")
    before = yaml.safe_load((old / "params.yaml").read_bytes())
    cli("init", old, "--upgrade")
    create_workspace(new := tmp_path / "new", photos)
    assert {path.name for path in old.iterdir()} == {path.name for path in new.iterdir()}
    assert (old / "dvc.yaml").read_bytes() == (new / "dvc.yaml").read_bytes()
    assert json.loads((old / "workspace.json").read_bytes())["format_version"] == 2
    assert "hardlink" not in (old / ".dvc/config").read_text()

    after = yaml.safe_load((old / "params.yaml").read_bytes())
    assert all(after[key] == before[key] for key in ("seed", "backbone", "extra_encoders", "baselines"))
    assert (after["crop"], after["traits"]["selection"], after["fusion"]["cascade"]) == ("centre", "paper", False)
    assert after["bct"]["mpg"]["focus"] == 0
    assert "seed: 7  # mine" in (old / "params.yaml").read_text()
    commit(old)
    cli("init", old, "--upgrade")
    assert run(old, "git", "status", "--porcelain") == ""


def test_the_users_code_prompts_and_experiments_are_kept_and_the_code_still_runs(old, tiny, cli):
    set_params(old, backbone=tiny, extra_encoders=[], baselines=["prototype", "mine"])
    shutil.copy(old / BASELINES / "prototype.py", old / BASELINES / "mine.py")
    (old / "stages/count.py").write_text(OWN_STAGE)
    edit(old / "dvc.yaml", "stages:\n", OWN_ENTRY)
    commit(old)
    run(old, "dvc", "exp", "run", "--name", "earlier", "-S", "seed=2", "index")
    edit(old / "dvc.yaml", "stages.report", "stages.report --verbose")
    edit(old / "stages/evaluate.py", "Judge", "I judge")
    edit(old / "prompts/entities.txt", " ", " kindly ")
    (old / "pipeline/traitshot/heads/notes.txt").write_text("never committed")
    own = ["stages/evaluate.py", "stages/count.py", f"{BASELINES}/mine.py", "pipeline/traitshot/heads/notes.txt"]
    contents = {f"kept/{name}": (old / name).read_bytes() for name in own}
    contents |= {"kept/dvc.yaml.old": (old / "dvc.yaml").read_bytes()}

    said = cli("init", old, "--upgrade").out
    assert all((old / name).read_bytes() == content and name in said for name, content in contents.items())
    assert "changes to the stages 'report'" in said
    assert " kindly " in (old / "prompts/entities.txt").read_text("utf-8")
    assert "earlier" in run(old, "dvc", "exp", "list")
    assert not (old / "pipeline").exists()
    commit(old)
    assert {"methods/mine.py", *contents} < set(run(old, "git", "ls-files").splitlines())

    set_params(old, methods=[])
    dvc(old, "repro", "evaluate", "count")
    assert (old / "artifacts/baselines/prototype.safetensors").read_bytes() == (
        old / "artifacts/own/mine.safetensors"
    ).read_bytes()
    assert (old / "artifacts/count.txt").read_text().split()[1] == "27"


def test_an_import_that_cannot_be_moved_is_named(old, cli):
    (old / BASELINES / "mine.py").write_text("from traitshot.heads.my_helper import my_trick\n")
    assert "this release has no 'traitshot.heads.my_helper.my_trick'" in cli("init", old, "--upgrade").out


def test_ecers_pipeline_stays_if_it_has_run(old, cli):
    (lock := (old / ECER).with_suffix(".lock")).write_text("schema: '2.0'\n")
    cli("init", old, "--upgrade")
    assert lock.exists()
    assert "traitshot.stage ecer.finetune" in (old / ECER).read_text("utf-8")


@pytest.mark.parametrize(("file", "fault"), [("params.yaml", "sots: 1\n"), ("dvc.yaml", "\n]")])
def test_a_fault_stops_the_upgrade_before_any_change(old, cli, file, fault):
    with (old / file).open("a") as opened:
        opened.write(fault)
    with pytest.raises(SystemExit, match=r"no setting 'sots'|not valid YAML"):
        cli("init", old, "--upgrade")
    assert run(old, "git", "status", "--porcelain") == f" M {file}\n"


def test_a_workspace_of_a_later_format_is_refused(tmp_path, photos, cli):
    create_workspace(tmp_path, photos)
    edit(tmp_path / "workspace.json", '"format_version": 2', '"format_version": 3')
    with pytest.raises(SystemExit, match="Upgrade traitshot"):
        cli("init", tmp_path, "--upgrade")
