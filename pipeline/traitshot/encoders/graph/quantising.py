"""Rewriting a transformer's graph so that its blocks multiply in int8."""

from collections.abc import Sequence

from traitshot.encoders.graph import int8
from traitshot.encoders.graph.graph import Graph, Step

LEAST_WIDTH = 512  # narrower layers gain less, and lose more: DINOv2-S would keep a cosine of only 0.996


def quantised(graph: Graph, blocks: Sequence[str]) -> Graph:
    """Only the blocks change. What pools their tokens is little of the work, and would add as much error."""
    inside = {step.name for step, _ in graph.plan(blocks)}
    weights, steps = dict(graph.weights), dict[str, Step]()
    for step in graph.steps:
        if step.name in inside and step.operation == "kernels.linear" and _is_worth_it(*weights[step.args[1]].shape):
            x, weight, bias = step.args
            tokens, integers, scales = f"{x}.int8", f"{weight}.int8", f"{weight}.scales"
            steps.setdefault(
                tokens, Step(tokens, "int8.quantised_tokens", [x], {}, [x])
            )  # query, key and value share it
            weights[integers], weights[scales] = int8.quantised_weight(weights.pop(weight))
            if bias:
                weights[bias] = weights[bias].float()
            args = [tokens, integers, scales, bias]
            step = Step(step.name, "int8.linear", args, step.kwargs, [name for name in args if name])
        steps[step.name] = step
    return Graph(list(steps.values()), graph.outputs, weights)


def _is_worth_it(outputs: int, inputs: int) -> bool:
    return min(outputs, inputs) >= LEAST_WIDTH and inputs % int8.GROUP == 0
