"""Which of the project's source files a module imports, at any depth, also inside functions."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "pipeline" / "traitshot"


def direct_imports(file):
    names = set()
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
    return names


def imported_files(file):
    """`file` and all that it leads to. A package's `__init__.py` counts only if it has more than a docstring."""
    found, waiting = set(), [file]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += [source for name in direct_imports(file) if (source := _source_of(name))]
    return found


def _source_of(name):
    base = {"traitshot": ROOT / "pipeline", "stages": ROOT}.get(name.partition(".")[0])
    if base is None or "." not in name:
        return None
    path = base.joinpath(*name.split("."))
    if (package := path / "__init__.py").is_file():
        return package if len(ast.parse(package.read_bytes()).body) > 1 else None
    return path.with_suffix(".py") if path.with_suffix(".py").is_file() else None
