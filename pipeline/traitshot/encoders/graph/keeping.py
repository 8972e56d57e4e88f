"""Replacing a library's module by its graph where they agree, and keeping graphs in the store."""

import json
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from traitshot.core.console import logger
from traitshot.core.errors import first_line
from traitshot.core.store import Store, key_of
from traitshot.core.tensors import State
from traitshot.encoders.graph.graph import Graph
from traitshot.encoders.graph.operations import UnlistedOperation
from traitshot.encoders.graph.quantising import quantised

LEAST_COSINE = 0.98
PIECE_BYTES = 2**24


def accelerated(
    module: nn.Module,
    example: Tensor,
    expected: State,
    dtype: torch.dtype,
    free_dimensions: int = 1,
    in_int8: Sequence[str] = (),
) -> Any:
    """The module's graph, if it gives what the module is `expected` to for the first row of `example`, or the module.

    The layers that lead to the outputs `in_int8` multiply in that, unless it spoils the results.
    """
    from traitshot.encoders.graph.tracing import trace

    def agrees(graph: Graph) -> bool:
        with torch.autocast("cpu", dtype, enabled=dtype != torch.float32):
            found = graph(example[:1], list(expected))
        return all(torch.cosine_similarity(found[n].flatten(), expected[n].flatten(), 0) > LEAST_COSINE for n in found)

    try:
        graph = trace(module, example, dtype, free_dimensions)
        if in_int8 and agrees(rounded := quantised(graph, in_int8)):
            return rounded
        if agrees(graph):
            if in_int8:
                logger.info("An encoder stays in floats, which is slower, because int8 changes its results.")
            return graph
        reason = "its trace gives other results"
    except Exception as error:  # tracing a stranger's code can raise anything
        reason = first_line(error)
    logger.info(f"An encoder runs in its own library, which is slower: {reason}")
    return module


def keep_graph(key: str, network: object, notes: Any = None) -> None:
    """`notes` is any JSON that goes with it. Weights are written in pieces, so that no large copy is ever held."""
    if isinstance(network, Graph):
        store, pieces = Store("towers"), {name: _pieces(weight) for name, weight in network.weights.items()}
        for name, own in pieces.items():
            for number, piece in enumerate(own):
                store.put(key_of(key, name, number), safetensors.torch.save({name: piece}))
        counts = {name: len(own) for name, own in pieces.items()}
        store.put(key, json.dumps([network.steps, network.outputs, counts, notes]).encode())


def kept_graph(key: str) -> tuple[Graph, Any] | None:
    store, weights = Store("towers"), State()
    if (outline := store.get(key)) is None:
        return None
    steps, outputs, counts, notes = json.loads(outline)
    for name, count in counts.items():
        entries = (store.get(key_of(key, name, number)) for number in range(count))
        pieces = [safetensors.torch.load(entry)[name] for entry in entries if entry]
        if len(pieces) < count:
            return None
        weights[name] = torch.cat(pieces) if count > 1 else pieces[0]
    try:
        return Graph(steps, outputs, weights), notes
    except UnlistedOperation:
        return None


def _pieces(weight: Tensor) -> Sequence[Tensor]:
    return weight.chunk(weight.nbytes // PIECE_BYTES + 1) if weight.ndim else [weight]
