"""Only what changed reruns. Every test drives real DVC."""

import json
import shutil

import pandas as pd
import pytest

from tests.samples import picture
from tests.shell import run, set_params, stages_run, views_encoded


def test_the_first_run_asks_and_encodes_everything_once(first_run):
    assert views_encoded(first_run.output) == 48 * 4 + 9
    assert len({request.prompt for request in first_run.llm.requests[:6]}) == 6
    assert "not-a-real-key" not in first_run.output


def test_dvcs_cache_holds_no_second_copy_of_the_features(first_run):
    assert {shard.stat().st_nlink for shard in first_run.folder.glob("artifacts/*_features/*")} == {2}


def test_a_second_run_does_nothing(first_run):
    assert stages_run(run(first_run.folder, "dvc", "repro")) == set()


def test_fewer_shots_ask_nothing_and_encode_nothing(first_run, workspace):
    asked = len(first_run.llm.requests)
    output = run(workspace, "dvc", "exp", "run", "-S", "shots=4")
    assert (len(first_run.llm.requests), views_encoded(output)) == (asked, 0)
    assert stages_run(output) >= {"draw_shots", "train_mpg", "fit_fusion", "evaluate"}
    assert not stages_run(output) & {"index", "describe", "embed_text", "cluster", "extract_query"}
    assert len(pd.read_parquet(workspace / "artifacts/support.parquet")) == 12
    assert "fusion.accuracy" in run(workspace, "dvc", "exp", "show", "--csv")
    plots = json.loads(run(workspace, "dvc", "plots", "diff", "--json"))["data"]
    assert {name.split("/")[-1] for name in plots} == {"confusion.json", "mpg_loss.json", "cache_loss.json"}


def test_one_new_photo_encodes_only_its_views(first_run, workspace, tmp_path):
    data = shutil.copytree(first_run.data, tmp_path / "data")
    picture("blue", 555).save(data / "train/sky_blue/new.png")
    set_params(workspace, data=str(data), shots="all")
    output = run(workspace, "dvc", "repro", "describe", "extract_support", "extract_query")
    assert views_encoded(output) == 4
    assert "describe" not in stages_run(output)


def test_a_changed_prompt_asks_only_that_prompt_again_and_leaves_the_images(first_run, workspace):
    asked = len(first_run.llm.requests)
    with (workspace / "prompts/entities.txt").open("a") as prompt:
        prompt.write("Be brief.\n")
    assert stages_run(run(workspace, "dvc", "repro", "describe", "extract_support", "extract_query")) == {"describe"}
    assert len(first_run.llm.requests) == asked + 3


def test_edited_descriptions_rerun_only_what_reads_them(workspace):
    exported = run(workspace, "traitshot", "inspect", "descriptions", "--csv")
    (workspace / "edited.csv").write_text(exported + "sky_blue,property,a cloudless sky,me\n")
    set_params(workspace, descriptions="edited.csv", llm={"model": None})
    before = pd.read_parquet(workspace / "artifacts/descriptions.parquet")
    assert stages_run(run(workspace, "dvc", "repro", "describe", "extract_support", "extract_query")) == {"describe"}
    after = pd.read_parquet(workspace / "artifacts/descriptions.parquet")
    pairs = [set(zip(table["label"], table["text"], strict=True)) for table in (before, after)]
    assert pairs[0] ^ pairs[1] == {("sky_blue", "a cloudless sky")}


@pytest.mark.parametrize("way", ["--temp", "--queue"])
def test_experiments_in_their_own_folders_share_the_store(workspace, way):
    output = run(workspace, "dvc", "exp", "run", way, "--name", "two", "-S", "shots=2", "extract_support")
    if way == "--queue":
        run(workspace, "dvc", "exp", "run", "--run-all")
        output = run(workspace, "dvc", "queue", "logs", "two")
    assert "Encoded 0 image views; 24 came from the store." in output


def test_artifacts_travel_through_a_remote(workspace, tmp_path):
    run(workspace, "dvc", "remote", "add", "--default", "shelf", tmp_path / "remote")
    run(workspace, "dvc", "push", "dvc.yaml")
    run(tmp_path, "git", "clone", workspace, "clone")
    shutil.copy(workspace / ".dvc/config", tmp_path / "clone/.dvc/config")
    run(tmp_path / "clone", "dvc", "pull", "dvc.yaml")
    assert stages_run(run(tmp_path / "clone", "dvc", "repro")) == set()
    assert (tmp_path / "clone/artifacts/model/model.json").is_file()


def test_photos_inside_the_workspace_stay_out_of_git(first_run, workspace):
    shutil.copytree(first_run.data, workspace / "my photos")
    run(workspace, "dvc", "exp", "run", "--name", "own", "-S", "data=my photos", "index")
    run(workspace, "git", "add", "--all")
    assert ".png" not in run(workspace, "git", "log", "--all", "--name-only") + run(workspace, "git", "ls-files")


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"shots": 99}, "Too few training images for 99 shots"),
        ({"shots": "four"}, "The setting shots cannot be 'four'"),
        ({"data": "nowhere"}, "nowhere"),
    ],
)
def test_a_wrong_setting_ends_without_a_traceback(workspace, params, cause):
    set_params(workspace, **params)
    output = run(workspace, "dvc", "repro", "draw_shots", check=False)
    assert cause in output
    assert "Traceback" not in output
