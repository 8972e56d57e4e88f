"""What each part of BCT-CLIP is worth on a query set."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from traitshot.core.features import Features, plain_view
from traitshot.core.metrics import accuracy_metrics
from traitshot.methods.bct.head import BCTHead, cache_scores
from traitshot.methods.bct.mpg import attention_overlaps, token_angles, unit_patches


def bct_ablation(
    untrained: BCTHead, trained: BCTHead, queries: Iterable[Features], actual: np.ndarray
) -> tuple[dict[str, Any], np.ndarray]:
    """Each cache and their sum (BCT-CLIP Table III), before and after cache training (Table IV).

    Also the learned α and β (Table VI), and how far the queries' property tokens and their maps differ.
    The trained head's answers come with them, so that nobody need score it again.
    """
    chosen, angles, overlaps = defaultdict(list), [], []
    for batch in map(plain_view, queries):
        tokens, attention = trained.mpg.attend(unit_patches(batch["patches"]))
        overlaps.append(100 * attention_overlaps(attention))
        angles.append(token_angles(tokens))
        for head in (untrained, trained):
            scores = cache_scores(head.state, batch["embedding"], tokens)
            for part, values in (scores._asdict() | {"accuracy": scores.total}).items():
                chosen[head, part].append(values.argmax(1))

    def accuracies(head: BCTHead) -> dict[str, float]:
        own = {part: torch.cat(parts).numpy() for (owner, part), parts in chosen.items() if owner is head}
        return {part: accuracy_metrics(predicted, actual)["accuracy"] for part, predicted in own.items()}

    pairs = {"token_angle": torch.cat(angles), "attention_overlap": torch.cat(overlaps)}
    metrics = {
        **accuracies(trained),
        "untrained": accuracies(untrained),
        **{name: round(float(trained.state[name]), 3) for name in ("alpha", "beta")},
        **{name: round(float(own.mean()), 2) for name, own in pairs.items() if own.numel()},
    }
    return metrics, torch.cat(chosen[trained, "accuracy"]).numpy()
