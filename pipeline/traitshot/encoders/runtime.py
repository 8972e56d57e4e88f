"""Where and in what precision the encoders run."""

import threading
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.products import has_bf16
from traitshot.encoders.graph import int8

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

ACCELERATOR = threading.RLock()


@dataclass(frozen=True)
class Runtime:
    """With `int8`, the blocks of a frozen image transformer multiply in that. All else computes in `dtype`."""

    device: torch.device
    dtype: torch.dtype
    executor: str = "local"
    int8: bool = False

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto", executor: str = "local") -> "Runtime":
        """The best device at hand, and the cheapest precision that it computes in hardware."""
        chosen = choose_device(device)
        if executor == "ray":  # a worker has one core, or sees one GPU
            chosen = torch.device("cuda" if chosen.type == "cuda" else "cpu")
        if precision != "auto":
            return cls(chosen, DTYPES[precision], executor)
        return cls(chosen, _native_dtype(chosen), executor, chosen.type == "cpu" and _int8_pays())

    @classmethod
    def of(cls, settings: Settings) -> "Runtime":
        return cls.choose(settings.device, settings.precision, settings.executor)

    def turn(self) -> AbstractContextManager[Any]:
        """A processor's cores work side by side. An accelerator serves one thread at a time."""
        return nullcontext() if self.device.type == "cpu" else ACCELERATOR

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32)


def choose_device(name: str = "auto") -> torch.device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    device = torch.device(next(kind for kind, found in present.items() if found) if name == "auto" else name)
    if not present[device.type] or (device.index and device.index >= torch.cuda.device_count()):
        raise TraitshotError(f"device: this machine has no {name} device. Use device=auto.")
    if device.type == "cuda" and (fault := _gpu_fault(device)):
        if name != "auto":
            raise TraitshotError(f"device: {fault} Use device=cpu, or install a torch that supports this GPU.")
        _say_once(f"{fault} Using the processor instead.")
        return torch.device("cpu")
    return device


def _gpu_fault(device: torch.device) -> str:
    """`cuda.is_available()` is true even for a GPU that this build of torch has no kernels for."""
    try:
        with warnings.catch_warnings(action="ignore"):
            if "sm_{}{}".format(*torch.cuda.get_device_capability(device)) not in torch.cuda.get_arch_list():
                torch.ones(1, device=device).add_(1).item()
    except (RuntimeError, AssertionError) as error:
        return f"torch cannot run on the GPU ({first_line(error)})."
    return ""


@cache
def _say_once(message: str) -> None:
    logger.info(message)


def _native_dtype(device: torch.device) -> torch.dtype:
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if device.type == "cpu" and has_bf16() else torch.float32


def _int8_pays() -> bool:
    """AMX multiplies bf16 so fast that rounding the tokens is likely to cost more than it saves."""
    has_amx = torch.cpu.get_capabilities().get("amx_bf16") and has_bf16()
    if has_amx or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    if not int8.works():
        _say_once(f"The int8 operators of torch {torch.__version__} fail here, so encoders run in floats, more slowly.")
    return int8.works()
