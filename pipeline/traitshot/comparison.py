"""Several heads judged on one query set."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch

from traitshot.bct.cache import BCTHead, cache_scores
from traitshot.bct.mpg import token_angles
from traitshot.encoders.features import Features, plain_view
from traitshot.heads.base import Head
from traitshot.metrics import accuracy_metrics


class Verdicts(NamedTuple):
    """For each query, a head's class number and its confidence in it."""

    classes: np.ndarray
    confidence: np.ndarray


def verdicts_of(heads: Mapping[str, Head], queries: Iterable[Features], factor: float = 1) -> dict[str, Verdicts]:
    """One pass over the features. `factor` turns scores into logits."""
    best = defaultdict(list)
    for batch in map(plain_view, queries):
        for name, head in heads.items():
            scores = head.scores(batch)
            best[name].append((scores.argmax(1), (factor * scores).softmax(1).amax(1).double()))
    return {name: Verdicts(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in best.items()}


def compare(predictions: Mapping[str, np.ndarray], actual: np.ndarray) -> dict[str, dict[str, Any]]:
    """Each method's metrics, with its lead in points over the linear probe if there is one."""
    metrics = {name: accuracy_metrics(predicted, actual) for name, predicted in predictions.items()}
    for name in metrics.keys() - {"linear_probe"} if "linear_probe" in metrics else ():
        metrics[name]["over_linear_probe"] = round(metrics[name]["accuracy"] - metrics["linear_probe"]["accuracy"], 2)
    return metrics


def bct_ablation(
    untrained: BCTHead, trained: BCTHead, queries: Iterable[Features], actual: np.ndarray
) -> dict[str, Any]:
    """Each cache and their sum (BCT-CLIP Table III), before and after cache training (Table IV).

    Also the learned α and β (Table VI), and the mean angle between the queries' property tokens.
    """
    chosen, angles = defaultdict(list), []
    for batch in map(plain_view, queries):
        tokens = trained.mpg(batch["patches"])
        angles.append(token_angles(tokens))
        for head in (untrained, trained):
            scores = cache_scores(head.state, batch["embedding"], tokens)
            for part, values in (scores._asdict() | {"accuracy": scores.total}).items():
                chosen[head, part].append(values.argmax(1))

    def accuracies(head: BCTHead) -> dict[str, float]:
        own = {part: torch.cat(parts).numpy() for (owner, part), parts in chosen.items() if owner is head}
        return {part: accuracy_metrics(predicted, actual)["accuracy"] for part, predicted in own.items()}

    pairs = torch.cat(angles)
    return {
        **accuracies(trained),
        "untrained": accuracies(untrained),
        **{name: round(float(trained.state[name]), 3) for name in ("alpha", "beta")},
        **({"token_angle": round(float(pairs.mean()), 2)} if pairs.numel() else {}),
    }
