"""What each stage can reach, shown by its behaviour on a run with unlabelled photos."""

import json
import shutil
from contextlib import contextmanager
from unittest import mock

import pandas as pd
import pytest
import yaml

from tests.imports import ROOT
from tests.samples import write_photos
from tests.shell import dvc, run_stage, set_params, stages_run
from traitshot.config.fields import Section
from traitshot.config.settings import Settings

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]
DECIDE_NO_RESULT = {"executor", "llm.max_tokens", "llm.concurrency", "llm.timeout", "llm.retries"}
IN_FINGERPRINTS_OR_PLAN = {"method", "methods", "baselines", "unlabelled", "backbone", "extra_encoders", "views"}
MEASURED_BY_INDEX = {"sample_range"}


@pytest.fixture(scope="module")
def pooled(first_run, tmp_path_factory):
    """The pool holds 12 new photos, and a copy of every photo of the data: 48 for training and 9 queries."""
    root = tmp_path_factory.mktemp("pooled")
    write_photos(root / "pool", {"red": 4, "green": 4, "blue": 4}, seed=77)
    for number, photo in enumerate(first_run.data.rglob("*.png")):
        shutil.copy(photo, root / f"pool/copy{number}.png")
    folder = shutil.copytree(first_run.folder, root / "workspace")
    set_params(folder, unlabelled=str(root / "pool"), shots=4)
    return folder, dvc(folder, "repro")


def outputs(folder, stage):
    paths = [folder / name for name in STAGES[stage].get("outs", [])]
    files = [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def test_the_pool_holds_no_query_and_its_result_stands_apart(pooled):
    folder, output = pooled
    pool, queries = (
        pd.read_parquet(folder / f"artifacts/{n}.parquet") for n in ("unlabelled_features/photos", "queries")
    )
    assert (len(pool), pool["picture"].isin(queries["picture"]).any()) == (12 + 48, False)
    (row,) = pd.read_parquet(folder / "artifacts/unlabelled.parquet").to_dict("records")
    few_shot = json.loads((folder / "artifacts/metrics.json").read_bytes())["fusion"]
    assert (row["method"], row["pool"], row["without_pool"]) == ("fusion", 12 + 48 - 12, few_shot["accuracy"])
    assert len(pd.read_parquet(folder / "artifacts/pool.parquet")) == 48
    assert json.loads((folder / "artifacts/model/model.json").read_bytes())["unlabelled"] == 48
    assert "With 48 unlabelled photos" in output


def test_a_new_unlabelled_photo_leaves_the_few_shot_methods_alone(pooled, tmp_path):
    folder = shutil.copytree(pooled[0], tmp_path / "workspace")
    set_params(folder, unlabelled=str(pool := write_photos(tmp_path / "pool", {"red": 2}, seed=78)))
    dvc(folder, "repro", "extract_unlabelled")
    write_photos(pool, {"blue": 1}, seed=78)
    assert stages_run(dvc(folder, "repro", "save_model")) == {"extract_unlabelled", "save_model"}


def test_suggested_labels_are_judged_on_the_pool(first_run, pooled, tmp_path):
    folder = shutil.copytree(pooled[0], tmp_path / "workspace")
    table = pd.read_parquet(folder / "artifacts/images.parquet")[["path", "label", "split"]]
    table = table.assign(path=[first_run.data / path for path in table["path"]], pile=pooled[0].with_name("pool"))
    table.to_csv(tmp_path / "suggested.csv", index=False)
    set_params(folder, data=str(tmp_path / "suggested.csv"), methods=[], baselines=[])
    dvc(folder, "repro", "save_model")
    models = (json.loads((own / "artifacts/model/model.json").read_bytes()) for own in (pooled[0], folder))
    assert [model["calibration"]["estimate"]["pile"] for model in models] == [0, 48]


def test_a_student_is_taught_only_when_asked_for_and_never_on_a_query(pooled, tmp_path):
    folder, pile = shutil.copytree(pooled[0], tmp_path / "workspace"), pooled[0].with_name("pool")
    assert not (folder / "artifacts/student/model.json").exists()
    set_params(folder, student={"photos": str(pile)})
    assert stages_run(dvc(folder, "repro", "distil")) == {"distil"}
    assert json.loads((folder / "artifacts/student/model.json").read_bytes())["unlabelled"] == 12 + 48


def test_wrong_query_labels_change_nothing_that_is_fitted(first_run, pooled, tmp_path):
    folder, data = (
        shutil.copytree(pooled[0], tmp_path / "workspace"),
        shutil.copytree(first_run.data, tmp_path / "data"),
    )
    classes = sorted((data / "test").iterdir())
    for own, other in zip([*classes, data / "spare"], [data / "spare", *classes], strict=True):
        own.rename(other)
    set_params(folder, data=str(data))
    later = {"report", "sweep", "distil"}
    assert stages_run(dvc(folder, "repro", "--force", "evaluate")) == STAGES.keys() - {"watch", *later}
    changed = {stage for stage in STAGES if outputs(folder, stage) != outputs(pooled[0], stage)}
    assert changed == {"watch", "index", "fix_queries", "extract_query", "evaluate"}


@contextmanager
def settings_read():
    """The dotted names of the settings that are read meanwhile."""

    def names(section, prefix=""):
        for name, value in section:
            is_section = isinstance(value, Section)
            yield from names(value, f"{prefix}{name}.") if is_section else [((type(section), name), prefix + name)]

    known, seen = dict(names(Settings())), set()

    def noting(section, name):
        seen.update([known[type(section), name]] if (type(section), name) in known else [])
        return object.__getattribute__(section, name)

    with mock.patch.object(Section, "__getattribute__", noting):
        yield seen


@pytest.mark.parametrize("name", [name for name in STAGES if name != "watch"])
def test_a_stage_makes_the_same_bytes_from_its_declared_inputs_alone(pooled, tmp_path, name):
    folder, stage = pooled[0], STAGES[name]
    for path in ["params.yaml", *(path for path in stage["deps"] if "${" not in path)]:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (shutil.copytree if (folder / path).is_dir() else shutil.copy)(folder / path, tmp_path / path)
    with settings_read() as read:
        run_stage(tmp_path, stage["cmd"])
    assert outputs(tmp_path, name) == outputs(folder, name)
    declared = tuple(f"{key}." for key in stage.get("params", []))
    undeclared = {key for key in read if not f"{key}.".startswith(declared)}
    assert undeclared <= DECIDE_NO_RESULT | IN_FINGERPRINTS_OR_PLAN | MEASURED_BY_INDEX
