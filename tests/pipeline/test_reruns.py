"""Only what changed reruns, and all of it does. Every test drives real DVC."""

import json
import os
import shutil

import pandas as pd
import pytest

from tests.samples import picture, write_photos
from tests.shell import dvc, run, set_params, stages_run, views_encoded

RESULTS = {"fit_patches", "save_model", "locate", "evaluate", "report", "sweep", "distil"}


def table(folder, name):
    return pd.read_parquet(folder / f"artifacts/{name}.parquet")


def test_the_first_run_asks_and_encodes_everything_once(first_run):
    assert views_encoded(first_run.output) == 48 * 4 + 9
    assert len({request.prompt for request in first_run.llm.requests[:6]}) == 6
    assert "not-a-real-key" not in first_run.output


def test_a_second_run_does_nothing(workspace):
    assert stages_run(run(workspace, "dvc", "repro")) == set()
    assert run(workspace, "git", "status", "--porcelain") == ""


def test_fewer_shots_ask_nothing_and_encode_nothing(first_run, workspace):
    asked = len(first_run.llm.requests)
    output = dvc(workspace, "exp", "run", "-S", "shots=4")
    assert (len(first_run.llm.requests), views_encoded(output)) == (asked, 0)
    assert stages_run(output) >= {"draw_shots", "train_mpg", "fit_fusion", "evaluate"}
    assert not stages_run(output) & {"plan", "index", "describe", "embed_text", "cluster", "extract_query"}
    assert len(table(workspace, "support")) == 12


@pytest.mark.parametrize(
    ("change", "reruns"),
    [
        ({"bct": {"cache": {"epochs": 1}}}, {"tune_cache"}),
        ({"fusion": {"max_photos": 30}}, {"fit_fusion"}),
        ({"baselines": ["prototype"], "methods": ["bct", "fusion"]}, {"plan", "fit_baselines"}),
    ],
)
def test_one_methods_settings_refit_no_other(workspace, change, reruns):
    set_params(workspace, **change)
    assert stages_run(dvc(workspace, "repro", "evaluate")) - RESULTS == reruns


def test_a_run_fits_only_the_listed_methods_and_encodes_only_what_they_read(workspace):
    from traitshot.encoders.shards import read_shards

    set_params(workspace, methods=[], baselines=["zero_shot"])
    assert "is empty" not in dvc(workspace, "repro")
    assert list(json.loads((workspace / "artifacts/metrics.json").read_bytes())) == ["fusion", "zero_shot"]
    assert json.loads((workspace / "artifacts/mpg_loss.json").read_bytes()) == []
    (support,) = read_shards(workspace / "artifacts/support_features")
    assert (support["embedding"].shape[:2], "patches" in support) == ((48, 1), False)
    assert "WARNING" not in run(workspace, "dvc", "plots", "show")


def test_one_new_photo_encodes_only_its_views(first_run, workspace, tmp_path):
    data = shutil.copytree(first_run.data, tmp_path / "data")
    picture("blue", 555).save(data / "train/sky_blue/new.png")
    set_params(workspace, data=str(data), shots="all")
    output = dvc(workspace, "repro", "describe", "extract_support", "extract_query")
    assert views_encoded(output) == 4
    assert "describe" not in stages_run(output)


def test_a_listed_photo_that_is_replaced_is_seen_even_with_the_same_size_and_date(workspace, tmp_path):
    rows = [(tmp_path / f"{colour}{n}.bmp", colour, n) for colour in ("red", "blue") for n in range(2)]
    for path, colour, seed in rows:
        picture(colour, seed).save(path)
    pd.DataFrame([row[:2] for row in rows], columns=["path", "label"]).to_csv(tmp_path / "photos.csv", index=False)
    set_params(workspace, data=str(tmp_path / "photos.csv"))
    dvc(workspace, "repro", "index")
    before, stat = table(workspace, "images"), (photo := rows[0][0]).stat()

    photo.touch()
    assert stages_run(dvc(workspace, "repro", "index")) == set()
    picture("green").save(photo)
    os.utime(photo, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert photo.stat().st_size == stat.st_size
    dvc(workspace, "repro", "index")
    assert (table(workspace, "images")["picture"] != before["picture"]).sum() == 1


def test_a_linked_class_and_its_new_photos_are_seen(workspace, tmp_path):
    data = write_photos(tmp_path / "data", {"red": 2, "green": 2})
    set_params(workspace, data=str(data))
    dvc(workspace, "repro", "index")
    (data / "blue").symlink_to(tmp_path / "elsewhere/blue")
    for count in (2, 3):
        write_photos(tmp_path / "elsewhere", {"blue": count})
        dvc(workspace, "repro", "index")
        assert (table(workspace, "images")["label"] == "blue").sum() == count


def test_new_local_weights_under_the_same_name_are_seen(workspace, make_backbone):
    own, other = make_backbone(1), make_backbone(2)
    set_params(workspace, backbone=own)
    dvc(workspace, "repro", "extract_query")
    before = (shard := workspace / "artifacts/query_features/00000.safetensors").read_bytes()
    shutil.copytree(other.partition(":")[2], own.partition(":")[2], dirs_exist_ok=True)
    dvc(workspace, "repro", "extract_query")
    assert shard.read_bytes() != before


def test_the_workspaces_own_prompts_are_read_and_only_a_changed_one_is_asked_again(first_run, workspace):
    asked = len(first_run.llm.requests)
    with (workspace / "prompts/entities.txt").open("a") as prompt:
        prompt.write("Be brief.\n")
    (workspace / "prompts/templates/default.txt").write_text("a woodcut of a {}.\n")
    output = dvc(workspace, "repro", "embed_text", "extract_support", "extract_query")
    assert stages_run(output) == {"describe", "embed_text"}
    assert ["Be brief." in request.prompt for request in first_run.llm.requests[asked:]] == [True] * 3
    assert "a woodcut of a sky blue." in set(table(workspace, "text_embeddings")["text"])


def test_edited_descriptions_rerun_only_what_reads_them(workspace, cli):
    exported = cli("inspect", "descriptions", "--csv", "--artifacts", workspace / "artifacts").out
    (workspace / "edited.csv").write_text(exported + "sky_blue,property,a cloudless sky,me\n")
    set_params(workspace, descriptions="edited.csv", llm={"model": None})
    before = table(workspace, "descriptions")
    output = dvc(workspace, "repro", "describe", "extract_support", "extract_query")
    assert stages_run(output) == {"name_classes", "describe"}
    pairs = [set(zip(own["label"], own["text"], strict=True)) for own in (before, table(workspace, "descriptions"))]
    assert pairs[0] ^ pairs[1] == {("sky_blue", "a cloudless sky")}


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"shots": 99}, "Too few training images for 99 shots"),
        ({"shots": "four"}, "The setting shots cannot be 'four'"),
        ({"data": "nowhere"}, "nowhere"),
        ({"methods": ["fusoin"]}, "There is no method 'fusoin'"),
    ],
)
def test_a_wrong_setting_ends_in_one_line(workspace, params, cause):
    set_params(workspace, **params)
    with pytest.raises(AssertionError, match=f"Error: .*{cause}"):
        dvc(workspace, "repro", "draw_shots")
