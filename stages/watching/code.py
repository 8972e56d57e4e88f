"""The source files and the libraries that a module leads to, found without importing any of them."""

import ast
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata, util
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

from traitshot.core.store import Store, key_of
from traitshot.methods.registry import METHODS, own_methods

# A stage's settings count by their values, so the code that declares all the others does not count at all.
NOT_FOLLOWED = ("traitshot.config.settings", "traitshot.config.ecer", "traitshot.config.reading")
# These change no result, and a machine that pulls the outputs may have other versions of them, or none.
UNWATCHED_LIBRARIES = {"huggingface_hub", "platformdirs", "ray", "rich", "tenacity", "threadpoolctl", "tqdm"}


class Code(NamedTuple):
    """Files by a name that is the same wherever they are installed, and versions by library."""

    files: dict[str, Path]
    libraries: dict[str, str]


def code_of(module: str, methods: Iterable[str] = ()) -> Code:
    """All that `module` and these methods import at any depth, also inside functions, with the data that they ship."""
    waiting, followed = [module], {"traitshot", "stages"}
    code, seen = Code({}, {}), set()
    for name in methods:
        if name in METHODS:
            waiting.append(f"traitshot.methods.{METHODS[name].partition(':')[0]}")
        elif isinstance(source := own_methods()[name], Path):
            code.files[f"methods/{source.name}"] = source
            waiting += (own := _read(source, "methods")).imports
            code.files.update(own.data)
        else:
            waiting.append(source.module)
            followed.add(source.module.partition(".")[0])
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or name.startswith(NOT_FOLLOWED) or top in {*sys.stdlib_module_names, *UNWATCHED_LIBRARIES}:
            continue
        seen.add(name)
        if top in _versions() and top not in followed:
            code.libraries.update(_versions()[top])
        elif name != "traitshot" and (file := _locate(name)[0]):  # the root would lead to the whole library
            source_file = _read(file, name if file.stem == "__init__" else name.rpartition(".")[0])
            code.files.update({name: file} | source_file.data)
            waiting += [*source_file.imports, name.rpartition(".")[0] or name]
    return code


class _Source(NamedTuple):
    imports: list[str]
    data: dict[str, Path]


@cache
def _read(file: Path, package: str) -> _Source:
    """A module that asks for its own place is taken to read every data file there."""
    imports, reads_data = [], False
    for node in _nodes(file):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            origin = util.resolve_name("." * node.level + (node.module or ""), package)
            imports += [origin, *(f"{origin}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Name) and node.id == "__file__":
            reads_data = package not in ("", "stages")
    data = _data_in(file.parent) if reads_data else ()
    return _Source(imports, {f"{package}/{own.relative_to(file.parent).as_posix()}": own for own in data})


def _nodes(file: Path) -> Iterable[ast.AST]:
    try:
        return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError):  # compiled, or else the stage that imports it will say what is wrong
        return ()


def _data_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _data_in(path) if path.is_dir() else [path]


@cache
def _locate(name: str) -> tuple[Path | None, list[str]]:
    """A module's file, and the folders of its sub-modules."""
    parent, _, own = name.rpartition(".")
    if name in sys.modules and (folders := getattr(sys.modules[name], "__path__", None)):
        return Path(file) if (file := sys.modules[name].__file__) else None, list(folders)
    spec = PathFinder.find_spec(own, _locate(parent)[1]) if parent else util.find_spec(name)
    if spec is None:
        return None, []
    return Path(spec.origin) if spec.has_location and spec.origin else None, list(spec.submodule_search_locations or [])


@cache
def _versions() -> dict[str, dict[str, str]]:
    """The libraries behind each importable name. Listing them takes seconds, so the store remembers the list."""
    installed = sorted(str(path) for folder in sys.path for path in Path(folder).absolute().glob("*.*-info"))
    store, key = Store("libraries"), key_of(installed)
    if (entry := store.get(key)) is None:
        versions = {
            # torch 2.13+cpu and 2.13+cu130 are one release
            module: {library: metadata.version(library).partition("+")[0] for library in libraries}
            for module, libraries in metadata.packages_distributions().items()
        }
        store.put(key, entry := json.dumps(versions).encode())
    return json.loads(entry)
