"""A fitted head as one file, which is how the pipeline's stages pass it on."""

from pathlib import Path

import safetensors.torch

from traitshot.core.tensors import from_tensor, to_tensor
from traitshot.methods.head import Head
from traitshot.methods.registry import head_class, head_name


def write_head(head: Head, path: Path) -> None:
    path.write_bytes(bytes(Head(head.state | {"head_class": to_tensor(head_name(head))})))


def read_head(path: Path, method: str) -> Head:
    state = safetensors.torch.load_file(path)
    return head_class(from_tensor(state.pop("head_class")), method, path.parent)(state)
