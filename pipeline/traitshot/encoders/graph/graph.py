"""A network as a list of torch operations, which is kept as JSON and tensors."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from traitshot.core.tensors import State
from traitshot.encoders.graph.operations import CONSTANTS, operation_named

INPUT = "%input"


class Step(NamedTuple):
    """`name = operation(*args, **kwargs)`. `%x` is a value, and `@x` is the device or a torch constant."""

    name: str
    operation: str
    args: list[Any]
    kwargs: dict[str, Any]
    reads: list[str]


class Graph:
    """`outputs` says which value each named output is. Threads may share one."""

    def __init__(self, steps: Sequence[Sequence[Any]], outputs: dict[str, str], weights: State) -> None:
        self.steps, self.outputs, self.weights = [Step(*step) for step in steps], outputs, weights
        self._functions = {name: operation_named(name) for name in {step.operation for step in self.steps}}

    def to(self, device: torch.device) -> "Graph":
        return Graph(self.steps, self.outputs, {name: value.to(device) for name, value in self.weights.items()})

    def __call__(self, x: Tensor, wanted: Sequence[str]) -> dict[str, Tensor]:
        values: dict[str, Any] = {**CONSTANTS, **self.weights, INPUT: x, "@device": x.device}
        for step, finished in self.plan(wanted):
            kwargs = {name: _resolved(value, values) for name, value in step.kwargs.items()}
            values[step.name] = self._functions[step.operation](*_resolved(step.args, values), **kwargs)
            for name in finished:
                del values[name]
        return {name: values[self.outputs[name]] for name in wanted}

    def plan(self, wanted: Sequence[str]) -> list[tuple[Step, set[str]]]:
        """The steps that these outputs need, each with the values that no later step reads."""
        needed, plan = {self.outputs[name] for name in wanted}, []
        for step in reversed(self.steps):
            if step.name in needed or "_." in step.operation:  # such as aten.copy_, which writes into a view
                plan.append((step, set(step.reads) - needed))
                needed.update(step.reads)
        return plan[::-1]


def _resolved(argument: Any, values: dict[str, Any]) -> Any:
    if isinstance(argument, list):
        return [_resolved(item, values) for item in argument]
    if isinstance(argument, str) and argument.startswith(("%", "@")):
        return values[argument]
    return argument
