"""`init --upgrade` on the workspace that each release wrote. That of 0.1.0 holds only a few files of its code."""

import json
import shutil
import sys
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.shell import commit, dvc, run, set_params
from traitshot import TraitshotError
from traitshot.cli.upgrade.workspace import AS_IN_FORMAT_1, upgrade_workspace
from traitshot.cli.workspace import ECER, FORMAT_VERSION, create_workspace, require_upgraded

RELEASES = ["0.1.0", "0.2.0"]
BASELINES = "pipeline/traitshot/heads/baselines"
OWN_STAGE = """from stages.stage import ARTIFACTS, read, run

if __name__ == "__main__":
    run(lambda settings: (ARTIFACTS / "count.txt").write_text(str(len(read("support")))))
"""
OWN_ENTRY = {
    "0.1.0": "python -m stages.count\n    deps: [artifacts/support.parquet, stages/stage.py, pipeline/traitshot]",
    "0.2.0": "python -m traitshot.stage count\n    deps: [artifacts/support.parquet]",
}


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def old(release, photos, tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / f"{release}.tar.gz") as archive:
        archive.extractall(folder := tmp_path / "ws", filter="data")
    edit(folder / "params.yaml", "/data/pics", str(photos.resolve()))
    run(folder, "git", "init")
    run(folder, "git", "config", "user.name", "test")
    run(folder, "git", "config", "user.email", "test@localhost")
    commit(folder)
    return folder


@pytest.fixture
def edited(old, release):
    """With the user's own setting, prompt, stage and code."""
    edit(old / "params.yaml", "seed: 1 ", "seed: 7  # mine ")
    edit(old / "prompts/entities.txt", " ", " kindly ")
    entry = f"  count:  # mine\n    cmd: {OWN_ENTRY[release]}\n    outs: [artifacts/count.txt]\n"
    edit(old / "dvc.yaml", "stages:\n", f"stages:\n{entry}")
    edit(old / "dvc.yaml", "report\n", "report --verbose\n")
    (old / "stages").mkdir(exist_ok=True)
    (old / "stages/count.py").write_text(OWN_STAGE)
    if release == "0.1.0":
        shutil.copy(old / BASELINES / "prototype.py", old / BASELINES / "mine.py")
        edit(old / "stages/fit_fusion.py", '"""', '"""Mine. ')
    return old


def edit(file, old, new):
    text = file.read_text("utf-8")
    assert old in text
    file.write_text(text.replace(old, new, 1), "utf-8")


def settings_in(folder):
    def dotted(values, prefix):
        for key, value in values.items():
            yield from (
                dotted(value, f"{prefix}{key}.") if value and isinstance(value, dict) else [(prefix + key, value)]
            )

    return dict(dotted(yaml.safe_load((folder / "params.yaml").read_bytes()), ""))


def contents(folder):
    names = (path.relative_to(folder) for path in folder.rglob("*"))
    return {name: (folder / name).is_dir() or (folder / name).read_bytes() for name in names if name.parts[0] != ".git"}


def test_a_workspace_becomes_like_a_new_one_but_keeps_its_settings(old, release, photos, cli, tmp_path):
    edit(old / "params.yaml", "seed: 1 ", "seed: 7  # mine ")
    edit(old / "params.yaml", "domain: null", 'domain: "no"')
    (old / "methods").mkdir()
    before = settings_in(old)
    cli("init", old, "--upgrade")
    create_workspace(new := tmp_path / "new", photos)
    assert {path.name for path in old.iterdir()} == {path.name for path in new.iterdir()}
    assert contents(new).keys() <= contents(old).keys()
    assert all((old / name).read_bytes() == (new / name).read_bytes() for name in ("dvc.yaml", "workspace.json"))
    assert (old / ".dvc/config").read_text().removesuffix("[cache]\n") == (new / ".dvc/config").read_text()
    assert settings_in(old) == settings_in(new) | (AS_IN_FORMAT_1 if release == "0.1.0" else {}) | before
    assert "seed: 7  # mine" in (old / "params.yaml").read_text()
    commit(old)
    cli("init", old, "--upgrade")
    assert run(old, "git", "status", "--porcelain") == ""


def test_the_users_work_is_kept_as_it_was_and_the_pipeline_runs(edited, release, tiny, cli):
    own = [f"{BASELINES}/mine.py", "stages/fit_fusion.py"] if release == "0.1.0" else []
    kept = {f"kept/{name}": (edited / name).read_bytes() for name in own}
    kept["kept/dvc.yaml.old"] = (edited / "dvc.yaml").read_bytes()
    said = cli("init", edited, "--upgrade").out
    assert all((edited / name).read_bytes() == content and name in said for name, content in kept.items())
    assert "changes to the stages 'report'" in said
    assert " kindly " in (edited / "prompts/entities.txt").read_text("utf-8")
    assert [file.name for file in edited.rglob("*.py") if "kept" not in file.parts] == ["count.py"]
    assert (edited / "stages/count.py").read_text() == OWN_STAGE
    commit(edited)
    assert {"kept/README.md", *kept} < set(run(edited, "git", "ls-files").splitlines())

    set_params(edited, backbone=tiny, extra_encoders=[], methods=[], baselines=["prototype"], shots=2)
    dvc(edited, "repro")
    assert list(json.loads((edited / "artifacts/metrics.json").read_bytes())) == ["fusion", "prototype"]
    assert (edited / "artifacts/count.txt").read_text() == "6"


def test_an_upgrade_that_stops_at_any_change_ends_the_same_when_run_again(edited, tmp_path, monkeypatch):
    states = []

    def after_a_copy(change):
        def changing(path, *arguments):
            if path.exists():
                unseen = shutil.ignore_patterns(".git", ".traitshot-*")
                states.append(shutil.copytree(edited, tmp_path / str(len(states)), ignore=unseen))
            return change(path, *arguments)

        return changing

    with monkeypatch.context() as patch:
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(Path, name, after_a_copy(getattr(Path, name)))
        upgrade_workspace(edited)
    assert len(states) > 4
    for state in states:
        upgrade_workspace(state)
        assert contents(state) == contents(edited), state


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_full_disk_cuts_no_file(edited):
    before = contents(edited)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    command = [sys.executable, "-B", "-c", f"{limit}; from traitshot.cli import main; main()"]
    assert "Error: Cannot write" in run(edited, *command, "init", ".", "--upgrade", check=False)
    assert before.items() <= contents(edited).items()


@pytest.mark.parametrize("release", ["0.2.0"])
def test_a_stage_whose_name_traitshot_now_uses_is_kept_and_does_not_run_in_its_place(edited, cli):
    (edited / "stages/count.py").rename(edited / "stages/lineup.py")
    edit(edited / "dvc.yaml", "traitshot.stage count", "traitshot.stage lineup")
    assert "changes to the stages 'count', 'report'" in cli("init", edited, "--upgrade").out
    assert (edited / "kept/stages/lineup.py").read_text() == OWN_STAGE


@pytest.mark.parametrize("release", ["0.1.0"])
def test_a_listed_baseline_of_the_users_is_named(edited, cli):
    set_params(edited, baselines=["mine"])
    assert "Write that as methods/mine.py" in cli("init", edited, "--upgrade").out


@pytest.mark.parametrize("release", ["0.1.0"])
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


def test_a_workspace_of_another_release_does_not_run_and_a_later_one_is_not_upgraded(tmp_path, photos, cli):
    create_workspace(tmp_path, photos)
    require_upgraded(tmp_path)
    (record := tmp_path / "workspace.json").write_text(json.dumps({"format_version": 2, "written": ""}))
    with pytest.raises(TraitshotError, match="--upgrade"):
        require_upgraded(tmp_path)
    record.write_text(json.dumps({"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(SystemExit, match="Upgrade traitshot"):
        cli("init", tmp_path, "--upgrade")
