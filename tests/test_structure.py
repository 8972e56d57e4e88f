"""What the source imports."""

import subprocess
import sys

from tests.imports import PACKAGE, direct_imports

# Each part may import only those on the lines above its own, and itself.
LAYERS = [
    "core",
    "config",
    "data",
    "encoders",
    "llm",
    "traits training patches",
    "methods",
    "model",
    "labelling",
    "evaluation",
    "report",
    "explanation",
    "classifier serving",
    "teaching",
    "cli stage __init__",
]


def test_imports_point_one_way():
    height = {part: number for number, line in enumerate(LAYERS) for part in line.split()}
    for file in PACKAGE.rglob("*.py"):
        own = file.relative_to(PACKAGE).parts[0].removesuffix(".py")
        names = [name.split(".") for name in direct_imports(file)]
        assert not {"dvc", "stages"} & {name[0] for name in names}, file
        others = {name[1] for name in names if name[0] == "traitshot" and name[1:]} - {own}
        assert [other for other in others if height[other] >= height[own]] == [], file


def test_no_two_files_import_each_other():
    modules = {".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): file for file in PACKAGE.rglob("*.py")}
    imports = {name.removesuffix(".__init__"): direct_imports(file) for name, file in modules.items()}
    pairs = [(one, other) for one, own in imports.items() for other in own if one in imports.get(other, ())]
    assert [(one, other) for one, other in pairs if one < other] == []


def test_predicting_imports_no_training_code(classifier, photos, tmp_path):
    for method in ("fusion", "traits", "bct", "tip_adapter_f"):
        classifier(method, settings={"bct.mpg.epochs": 1}).fit(photos).save(tmp_path / method)
    script = f"""
import pathlib, sys
from traitshot.cli import app
for model in pathlib.Path({str(tmp_path)!r}).iterdir():
    app(["predict", str(model), {str(photos / "red/0.png")!r}], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.count(",red,") >= 3
    training = ("traitshot.training", "traitshot.model.fitting", "traitshot.llm", "traitshot.traits")
    methods = [name for name in result.stderr.split() if name.startswith("traitshot.methods.")]
    assert [name for name in result.stderr.split() if name.startswith(training)] == []
    assert [name for name in methods if name.endswith((".fit", ".method", ".ridge", ".cache"))] == []
