"""The source files and the libraries that a module leads to, found without importing any of them."""

import json
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import metadata, util
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import NamedTuple

import grimp
from grimp.exceptions import SourceSyntaxError

from traitshot.core.errors import TraitshotError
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
    waiting = [module, *map(_module_of, methods)]
    graph = _graph(frozenset({"traitshot", *(name.partition(".")[0] for name in waiting)}))
    code, seen = Code({}, {}), {"", "traitshot"}  # the root would lead to the whole library
    while waiting:
        if (name := waiting.pop()) in seen or name.startswith(NOT_FOLLOWED) or name not in graph.modules:
            continue
        seen.add(name)
        if graph.is_module_squashed(name):
            code.libraries.update({} if name in UNWATCHED_LIBRARIES else _versions().get(name, {}))
        else:
            code.files.update(_files_of(name))
            waiting += [*graph.find_modules_directly_imported_by(name), name.rpartition(".")[0]]
    return code


def _module_of(method: str) -> str:
    if method in METHODS:
        return f"traitshot.methods.{METHODS[method].partition(':')[0]}"
    if not isinstance(source := own_methods()[method], Path):
        return source.module
    folder = ModuleSpec("methods", None)
    folder.submodule_search_locations = [str(source.parent)]
    sys.modules["methods"] = util.module_from_spec(folder)
    return f"methods.{method}"


@cache
def _graph(packages: frozenset[str]) -> grimp.ImportGraph:
    """The imports of these packages, and of any others that they lead to and that belong to no installed library."""
    try:
        graph = grimp.build_graph(*packages, include_external_packages=True, cache_dir=None)
    except SourceSyntaxError as error:
        raise TraitshotError(f"{error.filename} is not valid Python at line {error.lineno}.") from None
    outside = {name.partition(".")[0] for name in graph.modules} - {*packages, *sys.stdlib_module_names, *_versions()}
    local = {name for name in outside if _sources(name)}
    return _graph(packages | local) if local else graph


def _sources(module: str) -> list[Path]:
    """Where a module is. `find_spec` would import the packages above it."""
    top, *below = module.split(".")
    if (spec := util.find_spec(top)) is None:
        return []
    places = [Path(folder, *below) for folder in spec.submodule_search_locations or []]
    files = [file for place in places for file in (place / "__init__.py", place.with_suffix(".py"))]
    return [file for file in files or [Path(spec.origin or "")] if file.suffix == ".py" and file.is_file()]


@cache
def _files_of(module: str) -> dict[str, Path]:
    """A module of a package that asks for its own place is taken to read every data file there."""
    if not (sources := _sources(module)):
        return {}
    file = sources[0]
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    data = _data_in(file.parent) if package not in ("", "stages") and b"__file__" in file.read_bytes() else ()
    return {module: file} | {f"{package}/{own.relative_to(file.parent).as_posix()}": own for own in data}


def _data_in(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "__")) or path.suffix == ".py" or (path / "__init__.py").exists():
            continue
        yield from _data_in(path) if path.is_dir() else [path]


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
