"""An encoder's spec and towers: from the store if they are there, and else from its library, once."""

import gc
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple
from functools import partial
from typing import Any, NamedTuple

import torch
from pydantic import TypeAdapter

from traitshot.core.errors import TraitshotError, first_line
from traitshot.core.store import Store, key_of
from traitshot.data.decoders import DECODER
from traitshot.data.views import Preprocessing
from traitshot.encoders.graph.keeping import fastest, keep_graph, kept_graph
from traitshot.encoders.libraries.names import load_named
from traitshot.encoders.runtime import Runtime
from traitshot.encoders.tokenizing import PortableTokenizer
from traitshot.encoders.towers import Colours, ImageTower, TextTower


class EncoderSpec(NamedTuple):
    """What can be known of an encoder without its weights. It is remembered, so that a hit loads nothing."""

    weights: str
    preprocessing: Preprocessing | None
    colours: Colours | None
    logit_scale: float | None
    """The factor from cosines to logits, or None if the encoder reads no text."""
    shapes: dict[str, list[int]]
    """The shape of each of one image's features."""


SPEC = TypeAdapter(EncoderSpec)


class Loader:
    """`key` stands for the name and for any local files."""

    def __init__(self, name: str, key: str, runtime: Runtime, format_1_size: int | None) -> None:
        self.name, self.key, self.format_1_size = name, key, format_1_size
        self.dtype, self.int8 = runtime.dtype, runtime.int8
        self._spec_key = key_of(key, EncoderSpec._fields, DECODER)
        self._waiting: dict[str, Callable[[], Any]] = {}  # the sides that came from the library and are not yet in use

    def spec(self) -> EncoderSpec:
        remembered = Store("encoders").get(self._spec_key)
        return SPEC.validate_json(remembered) if remembered else self._load()

    def tower(self, side: str, spec: EncoderSpec) -> Any:
        if side not in self._waiting and (kept := kept_graph(self._graph_key(side, spec.weights))):
            graph, notes = kept
            if side == "image":
                return ImageTower(graph, Colours(*notes))
            return TextTower(graph, PortableTokenizer(*notes["tokenizer"]), notes["causal"])
        if side not in self._waiting and self._load() != spec:
            self._waiting.clear()
            raise TraitshotError(f"The weights of {self.name!r} have changed since their last use. Run again.")
        tower = self._waiting.pop(side)()
        if side == "text":
            gc.collect()  # tracing leaves the library's model in cycles, which keep its whole file mapped
        return tower

    @torch.no_grad()
    def _load(self) -> EncoderSpec:
        own = load_named(self.name, self.format_1_size)
        size = own.preprocessing.size
        example = torch.randint(256, (2, size, size, 3), generator=torch.Generator().manual_seed(0))
        try:
            network = fastest(own.image, own.colours.normalised(example), self.dtype, int8=self.int8)
        except (RuntimeError, ValueError, TypeError, AttributeError) as error:
            raise TraitshotError(f"Cannot run {self.name!r} as an image encoder: {first_line(error)}") from error
        tower = ImageTower(network, own.colours)
        with torch.autocast("cpu", self.dtype, enabled=self.dtype != torch.float32):
            features = tower(example[:1], ["patches"] if "patches" in network.outputs else [])
        shapes = {name: list(value.shape[1:]) for name, value in features.items()}
        spec = EncoderSpec(own.weights, own.preprocessing, own.colours, own.logit_scale, shapes)
        with suppress(TraitshotError):  # predicting must work where the store cannot be written
            keep_graph(self._graph_key("image", own.weights), network, own.colours)
            Store("encoders").put(self._spec_key, SPEC.dump_json(spec))
        self._waiting = {"image": lambda: tower, "text": partial(self._text, own.text, own.weights)}
        return spec

    def _text(self, load: Any, weights: str) -> TextTower:
        module, tokenize, causal = load()
        example = tokenize(["a photo of a cat.", "a dog."])
        network = fastest(module, example[:, :12] if causal else example, self.dtype, free_dimensions=1 + causal)
        if isinstance(tokenize, PortableTokenizer):
            notes = {"tokenizer": astuple(tokenize), "causal": causal}
            with suppress(TraitshotError):
                keep_graph(self._graph_key("text", weights), network, notes)
        return TextTower(network, tokenize, causal)

    def _graph_key(self, side: str, weights: str) -> str:
        return key_of(self.key, weights, side, str(self.dtype), self.int8 and side == "image", torch.__version__)
