"""Named tensors as the one form in which weights, and the JSON that goes with them, are kept."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

State = dict[str, Tensor]


def snapshot(state: Mapping[str, Tensor], prefix: str = "") -> State:
    """A copy that safetensors can write, and that further training leaves alone."""
    return {prefix + name: value.detach().cpu().contiguous().clone() for name, value in state.items()}


def under(prefix: str, state: State) -> State:
    return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}


def to_tensor(value: Any) -> Tensor:
    return torch.tensor(list(json.dumps(value).encode()), dtype=torch.uint8)


def from_tensor(text: Tensor) -> Any:
    return json.loads(bytes(text.tolist()))
