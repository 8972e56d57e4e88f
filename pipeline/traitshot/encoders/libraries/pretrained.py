"""What each library's models are turned into, and what loading them has in common."""

import hashlib
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import huggingface_hub.constants
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.features import Features
from traitshot.data.views import Preprocessing
from traitshot.encoders.tokenizing import Tokenize
from traitshot.encoders.towers import Colours

Loaded = TypeVar("Loaded")

SAMPLED_VALUES = 256
FAILURES = (OSError, RuntimeError, ValueError, ImportError)


class Reading(nn.Module):
    """`read(module, x)` as a module, which names what `module` makes of `x`. `exact` parts stay in fp32."""

    def __init__(self, read: Callable[[Any, Tensor], Features], module: Any, exact: Sequence[nn.Module] = ()) -> None:
        super().__init__()
        self.read, self.module, self.exact = read, module, exact

    def forward(self, x: Tensor, wanted: Sequence[str] = ()) -> Features:
        return {name: value for name, value in self.read(self.module, x).items() if name in wanted or not wanted}


class Text(NamedTuple):
    """The parts of a TextTower."""

    network: Reading
    tokenize: Tokenize
    causal: bool


class Pretrained(NamedTuple):
    """`weights` is their fingerprint, and `revision` their commit on the hub. `text` loads any text side."""

    weights: str
    revision: str | None
    image: Reading
    preprocessing: Preprocessing
    colours: Colours
    logit_scale: float | None = None
    text: Callable[[], Text] | None = None


def numbered(layers: Sequence[Tensor]) -> Features:
    """Tokens, or (images, width, rows, columns) maps, as `block1`, `block2`... of (images, positions, width)."""
    return {f"block{number}": x.flatten(2).mT if x.ndim == 4 else x for number, x in enumerate(layers, 1)}


def inner_layers(layers: Sequence[Tensor]) -> Features:
    """All of them if they have one shape. Otherwise the stages, each of which is the last layer of its size."""
    stages = {tuple(layer.shape[1:]): layer for layer in layers}
    return numbered(layers if len(stages) == 1 else list(stages.values()))


def fingerprint(model: nn.Module) -> str:
    """A hash of evenly spaced values from every parameter: any further training changes it."""
    digest = hashlib.sha256()
    samples = []
    for parameter in model.parameters():
        values = parameter.detach().flatten()
        samples.append(values[:: max(1, len(values) // SAMPLED_VALUES)].float().numpy().tobytes())
    for sample in sorted(samples):  # in an order that a library's renaming of layers cannot change
        digest.update(sample)
    return digest.hexdigest()[:16]


def revision_of(repository: str) -> str | None:
    """The commit that the hub's cache holds as the newest."""
    with suppress(OSError):
        folder = f"models--{repository.replace('/', '--')}"
        return Path(huggingface_hub.constants.HF_HUB_CACHE, folder, "refs", "main").read_text().strip()
    return None


def downloaded(name: str, load: Callable[[], Loaded], revision: str | None = None) -> Loaded:
    """`load()`, which asks the hub only if something has not been downloaded yet, and explains a failure."""
    with _SkipFilling(), _hub_set("DEFAULT_REVISION", revision or "main"):
        with suppress(*FAILURES), _offline():
            return load()
        try:
            return load()
        except FAILURES as error:
            raise TraitshotError(
                f"Cannot load the encoder {name!r}. Check its name and the connection to the model hub: "
                + first_line(error)
            ) from error


@contextmanager
def _offline() -> Iterator[None]:
    """open_clip logs a missing file as a failed download."""
    silenced = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with _hub_set("HF_HUB_OFFLINE", True):
            yield
    finally:
        logging.disable(silenced)


@contextmanager
def _hub_set(constant: str, value: object) -> Iterator[None]:
    """open_clip passes no options on to the hub's client."""
    before = getattr(huggingface_hub.constants, constant)
    setattr(huggingface_hub.constants, constant, value)
    try:
        yield
    finally:
        setattr(huggingface_hub.constants, constant, before)


class _SkipFilling(TorchFunctionMode):
    """Builds a network without random initialisation, and uses the weights where they were read and not a copy."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in {"uniform_", "normal_", "kaiming_uniform_", "erfinv_"}:
            return args[0] if args else kwargs["tensor"]
        if name == "copy_" and isinstance(own := args[0], nn.Parameter) and args[1].shape == own.shape:
            own.data = args[1].to(own.dtype).contiguous()
            return own
        return func(*args, **kwargs)
