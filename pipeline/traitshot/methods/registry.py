"""Every method and head by name. Each is imported on first use, so predicting imports no training code."""

import os
import pkgutil
import sys
from functools import cache
from importlib import metadata, util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from traitshot.core.errors import TraitshotError, some

if TYPE_CHECKING:
    from traitshot.methods.head import Head
    from traitshot.methods.method import Method

METHODS = {
    "fusion": "fusion.method:Fusion",
    "traits": "traits.method:TraitsOnly",
    "bct": "bct.method:BCT",
    "ecer": "ecer.method:ECERMethod",
    "zero_shot": "baselines.zero_shot:ZeroShot",
    "zero_shot_descriptions": "baselines.zero_shot:ZeroShotDescriptions",
    "prototype": "baselines.prototype:Prototype",
    "linear_probe": "baselines.linear_probe:LinearProbe",
    "tip_adapter": "baselines.tip_adapter:TipAdapter",
    "tip_adapter_f": "baselines.tip_adapter_f:TipAdapterF",
    "gda": "baselines.gda:GDA",
}
HEADS = {
    "FusionHead": "fusion.head",
    "CascadeHead": "cascade",
    "PatchHead": "patch_head",
    "UnusualHead": "patch_head",
    "PooledHead": "unlabelled.head",
    "TraitsHead": "traits.head",
    "BCTHead": "bct.head",
    "ECERHead": "ecer.head",
    "StudentHead": "student.head",
    "LinearHead": "baselines.heads",
    "TextHead": "baselines.heads",
    "TipHead": "baselines.heads",
}
ENTRY_POINTS = "traitshot.methods"


def own_methods() -> dict[str, Path | metadata.EntryPoint]:
    """The user's methods: those of installed packages, and the files in the workspace's `methods/`."""
    installed = {point.name: point for point in metadata.entry_points(group=ENTRY_POINTS)}
    folder = os.environ.get("TRAITSHOT_METHODS") or ("methods" if Path("params.yaml").is_file() else None)
    files = {file.stem: file for file in Path(folder).absolute().glob("[!_.]*.py")} if folder else {}
    return {name: source for name, source in (installed | files).items() if name not in METHODS}


def require_methods(*names: str) -> None:
    """Refuse an unknown name, without importing anything."""
    if unknown := [name for name in names if name not in METHODS and name not in own_methods()]:
        known = [*METHODS, *own_methods()]
        raise TraitshotError(f"There is no method {some(unknown)}. Choose from {some(known, len(known))}.")


def method_named(name: str) -> "Method":
    require_methods(name)
    if name in METHODS:
        return pkgutil.resolve_name(f"{__package__}.{METHODS[name]}")()
    source = own_methods()[name]
    return _defined_in(source)() if isinstance(source, Path) else source.load()()


def head_class(kind: str, method: str, origin: Path) -> "type[Head]":
    """The class of a head that was read from the folder `origin`.

    A saved name only chooses among traitshot's heads and the user's own methods. It is never imported itself,
    and code that came inside that folder is never run.
    """
    if kind in HEADS:
        return pkgutil.resolve_name(f"{__package__}.{HEADS[kind]}:{kind}")
    source = own_methods().get(method)
    if source is None or (isinstance(source, Path) and source.resolve().is_relative_to(origin.resolve())):
        raise TraitshotError(
            f"{origin} needs the method {method!r}, which is not one of yours here. Run from its workspace, "
            "set TRAITSHOT_METHODS to the folder that holds its file, or install its package."
        )
    if (declared := method_named(method).head) is None:
        raise TraitshotError(f"The method {method!r} declares no head. Set its `head` to the class that it returns.")
    return declared


def head_name(head: "Head") -> str:
    """What `head_class` finds this head by. A user's class never passes for one of traitshot's."""
    kind = type(head)
    return kind.__name__ if kind.__module__.startswith(f"{__package__}.") else "own"


@cache
def _defined_in(file: Path) -> Any:
    from traitshot.methods.method import Method

    spec = util.spec_from_file_location(f"traitshot_own_methods.{file.stem}", file)
    assert spec and spec.loader
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    spec.loader.exec_module(module)
    classes = [own for own in vars(module).values() if isinstance(own, type) and own.__module__ == spec.name]
    if len(methods := [own for own in classes if issubclass(own, Method)]) != 1:
        raise TraitshotError(f"{file} must define one subclass of traitshot.methods.method.Method.")
    return methods[0]
