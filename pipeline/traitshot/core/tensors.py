"""Named tensors as the one form in which weights, and the JSON that goes with them, are kept."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from traitshot.core.resources import source_digest
from traitshot.core.store import key_of

State = dict[str, Tensor]


def snapshot(state: Mapping[str, Tensor], prefix: str = "") -> State:
    """A copy that safetensors can write, and that further training leaves alone."""
    return {prefix + name: value.detach().cpu().contiguous().clone() for name, value in state.items()}


def under(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def run_key(settings: object, tensors: Iterable[Tensor]) -> str:
    """A key for a training run's code, its settings, its data and its first weights."""
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return key_of(source_digest(), repr(settings), digest.hexdigest())


def to_tensor(value: Any) -> Tensor:
    return torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)


def from_tensor(text: Tensor) -> Any:
    return json.loads(text.numpy().tobytes())
