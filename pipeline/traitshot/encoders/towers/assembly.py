"""Building a tower from its weights, and keeping it in the store so that its library is imported only once."""

from collections.abc import Callable
from typing import Any

import safetensors.torch
from torch import nn
from torch.overrides import TorchFunctionMode

from traitshot.core.store import Store
from traitshot.core.tensors import State, from_tensor, to_tensor
from traitshot.encoders.towers.resnet import ResNetTower
from traitshot.encoders.towers.text import TextTower
from traitshot.encoders.towers.vit import ViTTower

KINDS = {kind.__name__: kind for kind in (ResNetTower, TextTower, ViTTower)}


def assemble(kind: type[nn.Module], options: dict[str, Any], state: State) -> Any:
    """`kind(**options)` with these weights, in their precision. The options must be JSON values."""
    with SkipRandomFill():
        tower: Any = kind(**options)
    tower.load_state_dict(dict(tower.named_buffers()) | state, assign=True)
    tower.blueprint = kind.__name__, options
    return tower.eval().requires_grad_(False)


def keep_tower(key: str, tower: nn.Module) -> None:
    """A tower that runs in its own library is not kept."""
    if blueprint := getattr(tower, "blueprint", None):
        state = {name: value.cpu().contiguous() for name, value in tower.state_dict().items()}
        Store("towers").put(key, safetensors.torch.save(state | {"blueprint": to_tensor(blueprint)}))


def kept_tower(key: str) -> Any:
    if (entry := Store("towers").get(key)) is None:
        return None
    state = safetensors.torch.load(entry)
    kind, options = from_tensor(state.pop("blueprint"))
    return assemble(KINDS[kind], options, state)


class SkipRandomFill(TorchFunctionMode):
    """Builds a network without the seconds of random initialisation."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if getattr(func, "__name__", "") in {"uniform_", "normal_", "kaiming_uniform_"}:
            return args[0] if args else kwargs["tensor"]
        return func(*args, **kwargs)
