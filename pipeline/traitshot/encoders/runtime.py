"""Where and in what precision the encoders run."""

import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

ACCELERATOR = threading.RLock()


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    dtype: torch.dtype
    executor: str = "local"

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", executor: str = "local") -> "Runtime":
        """The best device at hand, and the cheapest precision that it computes in hardware."""
        chosen = choose_device(device)
        if executor == "ray":  # a worker has one core, or sees one GPU
            chosen = torch.device("cuda" if chosen.type == "cuda" else "cpu")
        return cls(chosen, _native_dtype(chosen) if precision == "auto" else DTYPES[precision], executor)

    @classmethod
    def of(cls, settings: Settings) -> "Runtime":
        return cls.choose(settings.device, settings.precision, settings.executor)

    def turn(self) -> AbstractContextManager[Any]:
        """A processor's cores work side by side. An accelerator serves one thread at a time."""
        return nullcontext() if self.device.type == "cpu" else ACCELERATOR

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)

    def cast(self, tower: Any) -> None:
        """Cast the matrices of a tower's `trunk` once, and not on each call. Norms and embeddings stay in fp32."""
        for layer in tower.trunk.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d) or hasattr(layer, "in_proj_weight"):
                for parameter in layer.parameters(recurse=False):
                    parameter.data = parameter.data.to(self.dtype)


def choose_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, found in present.items() if found))
    device = torch.device(name)
    if not present[device.type] or (device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count()):
        raise TraitshotError(f"device: this machine has no {name} device. Use device=auto.")
    return device


def _native_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    abilities = torch.cpu.get_capabilities()
    has_bf16 = any(abilities.get(flag) for flag in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if device.type == "cpu" and has_bf16 else torch.float32
