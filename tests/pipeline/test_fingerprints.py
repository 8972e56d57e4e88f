"""Which stages a change to the code, the shipped data or a library concerns, in a copy of the checkout."""

import shutil
import sys

import pytest
import yaml

from tests.imports import ROOT
from tests.shell import run, set_params

STAGES = set(yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]) - {"watch"}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, photos):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("pipeline", "stages"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, folder)
    (folder / "package/mine").mkdir(parents=True)
    (folder / "package/mine/__init__.py").touch()
    (folder / "package/mine/method.py").write_text("from . import helper\n")
    (folder / "package/mine/helper.py").touch()
    install(folder, "mine", "1.0", "[traitshot.methods]\nmine = mine.method:Mine\n")
    set_params(folder, data=str(photos), methods=["fusion", "bct", "mine"])
    return folder


def install(folder, name, version, entry_points=""):
    (info := folder / f"package/{name}-{version}.dist-info").mkdir()
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "top_level.txt").write_text(name)
    (info / "entry_points.txt").write_text(entry_points)


def watch(folder):
    run(folder, "env", "PYTHONPATH=package", sys.executable, "-m", "stages.watch")
    return {stage: (folder / f"artifacts/fingerprints/{stage}.json").read_bytes() for stage in STAGES}


@pytest.fixture(scope="module")
def concerned(checkout):
    """Gives the stages whose fingerprints have changed since it was last called."""
    seen = watch(checkout)

    def changed():
        before = dict(seen)
        seen.update(watch(checkout))
        return {stage for stage in STAGES if seen[stage] != before[stage]}

    return changed


@pytest.mark.parametrize(
    ("file", "reached", "spared"),
    [
        ("stages/draw_shots.py", "draw_shots", "index extract_support"),
        ("pipeline/traitshot/methods/bct/contrastive.py", "train_mpg", "fit_fusion fit_baselines extract_query"),
        ("pipeline/traitshot/methods/fusion/ridge.py", "fit_fusion save_model evaluate", "train_mpg tune_cache"),
        ("pipeline/traitshot/methods/baselines/gda.py", "fit_baselines", "fit_fusion train_mpg save_model"),
        ("pipeline/traitshot/data/class_lists/pets.txt", "name_classes", "draw_shots"),
        ("package/mine/helper.py", "fit_own evaluate", "fit_fusion fit_baselines train_mpg extract_support"),
    ],
)
def test_a_stage_follows_the_files_that_it_runs_on_and_no_others(checkout, concerned, file, reached, spared):
    with (checkout / file).open("a") as source:
        source.write("\nCHANGED = True\n")
    assert concerned() & set(f"{reached} {spared}".split()) == set(reached.split())


def test_a_new_version_of_a_library_concerns_the_stages_that_import_it(checkout, concerned):
    install(checkout, "torch", "99.0")
    assert concerned() & {"extract_query", "train_mpg", "draw_shots", "fix_queries"} == {"extract_query", "train_mpg"}


def test_an_unrelated_new_setting_concerns_no_stage(checkout, concerned):
    file = checkout / "pipeline/traitshot/config/settings.py"
    file.write_text(file.read_text("utf-8").replace("    seed: ", "    flavour: int = 1\n    seed: "), "utf-8")
    set_params(checkout, flavour=2)
    assert concerned() == set()


def test_a_changed_default_counts_where_params_yaml_leaves_it_out(checkout, concerned):
    params = yaml.safe_load((checkout / "params.yaml").read_bytes())
    del params["bct"]["mpg"]["layers"]
    (checkout / "params.yaml").write_text(yaml.safe_dump(params))
    file = checkout / "pipeline/traitshot/config/settings.py"
    file.write_text(file.read_text("utf-8").replace("layers: PositiveInt = 2", "layers: PositiveInt = 30"), "utf-8")
    assert concerned() & {"train_mpg", "tune_cache", "fit_fusion", "fit_own"} == {"train_mpg", "fit_own"}
