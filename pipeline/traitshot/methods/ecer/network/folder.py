"""A trained model's folder: its weights as safetensors, and its blueprint as JSON."""

import json
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from traitshot.core.errors import TraitshotError
from traitshot.core.files import write_file
from traitshot.core.manifests import damaged, read_manifest
from traitshot.core.tensors import snapshot
from traitshot.methods.ecer.network.backbones import build_backbone
from traitshot.methods.ecer.network.model import ECER, Blueprint
from traitshot.methods.ecer.presets import Aggregation, Architecture

FORMAT_VERSION = 3
MANIFEST = "ecer.json"
WEIGHTS = "weights.safetensors"


def write_network(network: ECER, folder: Path) -> None:
    blueprint = network.blueprint
    sections = {"architecture": asdict(blueprint.architecture), "aggregation": asdict(blueprint.aggregation)}
    manifest = {"format": "traitshot-ecer", "format_version": FORMAT_VERSION} | blueprint._asdict() | sections
    write_file(folder / WEIGHTS, safetensors.torch.save(snapshot(network.state_dict())))
    write_file(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")


def read_blueprint(folder: Path) -> Blueprint:
    if not (folder / MANIFEST).is_file():
        raise TraitshotError(
            f"{folder} is not a trained ECER model: it has no {MANIFEST}. "
            "Train one with `traitshot init . --ecer` and `dvc repro stages/ecer/dvc.yaml`, "
            "or set ecer.model to its folder."
        )
    manifest = read_manifest(folder / MANIFEST, FORMAT_VERSION)
    try:
        if manifest["format_version"] == 1:  # it always gave the words their full weight
            manifest["aggregation"]["trust"] = False
        manifest["architecture"] = Architecture(**manifest["architecture"])
        manifest["aggregation"] = Aggregation(**manifest["aggregation"])
        return Blueprint(*(manifest[name] for name in Blueprint._fields))
    except (ValueError, KeyError, TypeError):
        raise damaged(folder / MANIFEST) from None


def read_network(folder: Path) -> ECER:
    blueprint = read_blueprint(folder)
    network = ECER(blueprint, None if blueprint.architecture.frozen else build_backbone(blueprint.architecture))
    try:
        network.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()))
    except (FileNotFoundError, RuntimeError, SafetensorError):
        raise damaged(folder / WEIGHTS) from None
    return network.eval()
