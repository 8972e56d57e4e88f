"""Bringing an older format's manifest and tensors up to the present one."""

from typing import Any

from traitshot.core.tensors import State, to_tensor
from traitshot.encoders.inputs import VECTORS, usual_name

HEADS_OF_FORMAT_1 = {
    "fusion": "FusionHead",
    "bct": "BCTHead",
    "ecer": "ECERHead",
    "zero_shot": "TextHead",
    "zero_shot_descriptions": "TextHead",
    "tip_adapter": "TipHead",
    "tip_adapter_f": "TipHead",
    "prototype": "LinearHead",
    "linear_probe": "LinearHead",
    "gda": "LinearHead",
}


def migrated(manifest: dict[str, Any], state: State) -> dict[str, Any]:
    """`state` is changed in place. An encoder's record without `preprocessing` stands for that of format 1."""
    if manifest["format_version"] == 1:
        manifest["head_class"] = HEADS_OF_FORMAT_1[manifest["method"]]
        manifest["patches"] = manifest["head_class"] == "BCTHead"
        manifest["calibration"]["inverse_temperature"] = manifest["calibration"].pop("factor")
        manifest["settings"]["crop"] = "centre"
        for entry in manifest["classes"]:
            entry["traits"] = [{"text": text} for text in entry["traits"]]
    if "patches" in manifest:
        _name_inputs(manifest["encoders"], manifest.pop("patches"))
    if manifest["format_version"] < 4:
        manifest["head_class"] = _wrapped(manifest["head_class"], state)
        # No tensor named the classes, but they were always distinct and sorted, unless scikit-learn had coded them.
        labels = list(dict.fromkeys(entry["label"] for entry in manifest["classes"]))
        in_words = all(isinstance(label, str) for label in labels)
        state["evidence.labels"] = to_tensor(sorted(labels) if in_words else list(map(str, labels)))
    return manifest


def _name_inputs(records: list[dict[str, Any]], patches: bool) -> None:
    """Before format 4, an encoder's place named its input, and ECER's pixels came from an encoder `pixels:SIZE`."""
    for place, record in enumerate(records):
        record |= {"input": usual_name(place), "outputs": [*VECTORS, *(["patches"] if patches and not place else [])]}
        if record["name"].startswith("pixels:"):
            record |= {"input": "ecer", "outputs": ["pixels"], "name": ""}


def _wrapped(kind: str, state: State, prefix: str = "") -> str:
    """Before format 4, a head's class implied those of the heads inside it, and a pool's tensors lay among fusion's."""
    if kind.endswith("CascadeHead"):
        for part in ("first.", "full."):
            inner = _wrapped("PooledHead" if kind.startswith("Pooled") else "FusionHead", state, part)
            state[f"{part}head_class"] = to_tensor(inner)
        return "CascadeHead"
    if kind == "PooledHead":
        for name in [n for n in state if n.startswith(prefix) and not n.startswith((f"{prefix}pool.", "evidence."))]:
            state[f"{prefix}base.{name.removeprefix(prefix)}"] = state.pop(name)
        state[f"{prefix}base.head_class"] = to_tensor("FusionHead")
    return kind
