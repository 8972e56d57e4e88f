"""Bringing an older format's manifest up to the present one."""

from typing import Any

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


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The tensors need no change. An encoder's record without `preprocessing` stands for that of format 1."""
    if manifest["format_version"] == 1:
        manifest["head_class"] = HEADS_OF_FORMAT_1[manifest["method"]]
        manifest["patches"] = manifest["head_class"] == "BCTHead"
        manifest["calibration"]["inverse_temperature"] = manifest["calibration"].pop("factor")
        manifest["settings"]["crop"] = "centre"
        for entry in manifest["classes"]:
            entry["traits"] = [{"text": text} for text in entry["traits"]]
    return manifest
