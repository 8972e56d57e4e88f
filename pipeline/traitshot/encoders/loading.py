"""An encoder's spec and towers: from the store if they are there, and else from its library, once."""

import gc
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from pydantic import TypeAdapter

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.store import Store, key_of
from traitshot.data.decoders import DECODER
from traitshot.data.views import Preprocessing
from traitshot.encoders.graph.keeping import accelerated, keep_graph, kept_graph
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.tokenizing import PortableTokenizer
from traitshot.encoders.towers import Colours, ImageTower, TextTower

if TYPE_CHECKING:
    from traitshot.encoders.libraries.pretrained import Pretrained

LOADING = threading.RLock()
"""torch traces one network at a time."""

NOT_FINITE = "gives features that are not numbers. Its checkpoint is damaged or lacks weights. Use another encoder."


class EncoderSpec(NamedTuple):
    """What can be known of an encoder without its weights. It is remembered, so that a hit loads nothing."""

    weights: str
    revision: str | None
    preprocessing: Preprocessing
    colours: Colours
    logit_scale: float | None
    """The factor from cosines to logits, or None if the encoder reads no text."""
    shapes: dict[str, list[int]]
    """The shape of each output for one image."""
    blocks: list[str]
    """The outputs that are its inner layers, in order."""
    isotropic: bool
    """Whether all blocks have one shape, as a vision transformer's do."""

    @property
    def vectors(self) -> list[str]:
        """The outputs that sum up a whole image."""
        return [name for name, shape in self.shapes.items() if len(shape) == 1]


SPEC = TypeAdapter(EncoderSpec)


class Loader:
    """`key` stands for all that decides what `load` gives."""

    def __init__(self, name: str, load: Callable[[], "Pretrained"], key: str, runtime: Runtime) -> None:
        self.name, self.load, self.dtype, self.int8 = name, load, runtime.dtype, runtime.int8
        self.key = key_of(key, EncoderSpec._fields, DECODER)
        self._waiting: dict[str, Callable[[], Any]] = {}  # the sides that came from the library and are not yet in use

    def spec(self) -> EncoderSpec:
        remembered = Store("encoders").get(self.key)
        return SPEC.validate_json(remembered) if remembered else self._load()

    def tower(self, side: str, spec: EncoderSpec) -> Any:
        if side not in self._waiting and (kept := kept_graph(self._graph_key(side, spec.weights))):
            graph, notes = kept
            if side == "image":
                return ImageTower(graph, spec.colours, spec.blocks, spec.isotropic)
            return TextTower(graph, PortableTokenizer(*notes["tokenizer"]), notes["causal"])
        if side not in self._waiting and self._load()._replace(revision=spec.revision) != spec:
            self._waiting.clear()
            raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
        tower = self._waiting.pop(side)()
        if side == "text":
            gc.collect()  # tracing leaves the library's model in cycles, which keep its whole file mapped
        return tower

    @torch.no_grad()
    def _load(self) -> EncoderSpec:
        own = self.load()
        size = own.preprocessing.size
        noise = torch.randint(256, (2, size, size, 3), generator=torch.Generator().manual_seed(0))
        example = own.colours.normalised(noise)
        try:
            outputs = own.image(example[:1])
        except (RuntimeError, ValueError, TypeError, AttributeError, AssertionError) as error:
            raise TraitshotError(f"Cannot run {self.name!r} on images of {size} pixels: {first_line(error)}") from error
        if not all(value.isfinite().all() for value in outputs.values()):
            raise TraitshotError(f"{self.name!r} {NOT_FINITE}")
        blocks = [name for name in outputs if name not in ("embedding", "patches")]
        isotropic = len({outputs[name].shape for name in blocks}) == 1
        in_int8 = blocks if self.int8 and isotropic else []
        network = accelerated(own.image, example, outputs, self.dtype, in_int8=in_int8)
        tower = ImageTower(network, own.colours, blocks, isotropic)
        shapes = {name: list(value.shape[1:]) for name, value in (outputs | tower.pooled(outputs)).items()}
        spec = EncoderSpec(
            own.weights, own.revision, own.preprocessing, own.colours, own.logit_scale, shapes, blocks, isotropic
        )
        with suppress(TraitshotError):  # predicting must work where the store cannot be written
            keep_graph(self._graph_key("image", own.weights), network)
            Store("encoders").put(self.key, SPEC.dump_json(spec))
        self._waiting = {"image": lambda: tower, "text": partial(self._text, own.text, own.weights)}
        return spec

    @torch.no_grad()
    def _text(self, load: Any, weights: str) -> TextTower:
        module, tokenize, causal = load()
        example = tokenize(["a photo of a cat.", "a dog."])[:, : 12 if causal else None]
        network = accelerated(module, example, module(example[:1]), self.dtype, free_dimensions=1 + causal)
        if isinstance(tokenize, PortableTokenizer):
            notes = {"tokenizer": astuple(tokenize), "causal": causal}
            with suppress(TraitshotError):
                keep_graph(self._graph_key("text", weights), network, notes)
        return TextTower(network, tokenize, causal)

    def _graph_key(self, side: str, weights: str) -> str:
        return key_of(self.key, weights, side, str(self.dtype), self.int8 and side == "image", torch.__version__)
