"""A fitted head from its saved tensors, and as one file, which is how the pipeline's stages pass it on."""

from pathlib import Path

import safetensors.torch

from traitshot.core.tensors import State, from_tensor, under
from traitshot.methods.head import Head
from traitshot.methods.registry import head_class
from traitshot.methods.wrapper import HEAD_CLASS, packed


def write_head(head: Head, path: Path) -> None:
    path.write_bytes(bytes(Head(packed(head))))


def read_head(path: Path, method: str) -> Head:
    return _unpacked(safetensors.torch.load_file(path), method, path.parent)


def restored_head(kind: str, state: State, method: str, origin: Path) -> Head:
    """The head of the class `kind`, with any heads inside it. `origin` is the folder that it was read from."""
    names = [name for name, _, key in (key.partition(".") for key in state) if key == HEAD_CLASS]
    inner = {name: _unpacked(under(f"{name}.", state), method, origin) for name in names}
    return head_class(kind, method, origin)(state, **inner)


def _unpacked(state: State, method: str, origin: Path) -> Head:
    return restored_head(from_tensor(state.pop(HEAD_CLASS)), state, method, origin)
