"""What the stages declare and what the source imports."""

from pathlib import Path

import pytest
import yaml

from tests.imports import PACKAGE, ROOT, direct_imports, imported_files

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]

# Each part may import only those on the lines above its own, and itself.
LAYERS = [
    "core",
    "config",
    "data",
    "encoders model_folder workspace metrics",
    "support",
    "traits training",
    "heads report",
    "bct ecer",
    "methods comparison",
    "model",
    "fitting prediction explaining export summaries",
    "benchmark",
    "classifier",
    "cli __init__",
]


@pytest.mark.parametrize("name", STAGES)
def test_a_stage_depends_on_exactly_the_source_that_it_imports(name):
    imported = imported_files(ROOT / "stages" / f"{name}.py")
    listed = [ROOT / path for path in STAGES[name]["deps"]]
    source = [path for path in listed if path.suffix == ".py" or any(path.glob("*.py"))]
    assert {file for file in imported if not any(file.is_relative_to(path) for path in source)} == set()
    assert [path for path in source if not any(file.is_relative_to(path) for file in imported)] == []


def test_nothing_that_learns_can_see_the_queries():
    def sees_queries(stage):
        return any(Path(path).name.startswith("quer") for path in STAGES[stage]["deps"])

    assert set(filter(sees_queries, STAGES)) == {"extract_query", "evaluate", "report"}


def test_imports_point_one_way():
    height = {part: number for number, line in enumerate(LAYERS) for part in line.split()}
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = [name.split(".") for name in direct_imports(file)]
        assert not {"dvc", "stages"} & {name[0] for name in names}, file
        others = {name[1] for name in names if name[0] == "traitshot" and name[1:]} - {own}
        assert [other for other in others if height[other] >= height[own]] == [], file
