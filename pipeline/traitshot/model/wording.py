"""The traits that a fitted model uses for each class, and what its photos say of them."""

import pandas as pd
import torch

from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.model.evidence import Trait, WordsVerdict
from traitshot.traits.contradiction import contradicted
from traitshot.traits.scoring import judged

TRAITS_SHOWN = 20
PHOTOS_FOR_WEIGHT = 256


def judge_words(head: Head, task: Task) -> tuple[dict[str, list[Trait]], WordsVerdict]:
    """Each class's traits by its label, the best borne out first, and the verdict on them all."""
    traits = task.traits
    assert traits is not None
    labels = traits.classes["label"].tolist()
    rows = [(labels[owner], text) for owner, text in dict.fromkeys(head.traits_used(task))]
    used = judged(pd.DataFrame(rows, columns=["label", "text"]), traits.embeddings, task.support, traits.classes)
    best = used.sort_values("score", ascending=False, kind="stable").groupby("label").head(TRAITS_SHOWN)
    shown: dict[str, list[Trait]] = {label: [] for label in labels}
    weights = pd.Series(head.trait_weights(), dtype=float)
    shares = (weights / weights.groupby(level=0).transform("sum")).fillna(0).round(3).to_dict()
    for label, text, score in zip(best["label"], best["text"], best["score"], strict=True):
        share = shares.get((labels.index(label), text))
        shown[label].append(Trait(text=text, score=None if pd.isna(score) else score, share=share))
    weight, traits_weight = _weights(head, task)
    doubted = [] if used.empty else contradicted(traits, task.support)
    return shown, WordsVerdict(weight=weight, traits_weight=traits_weight, contradicted=doubted)


def _weights(head: Head, task: Task) -> tuple[float | None, float | None]:
    """The share of all the words, and of the traits alone, in how far a support photo's class scores spread."""
    if not (len(task.support) and task.texts):
        return None, None
    parts = head.parts(
        task.support.plain(torch.arange(0, len(task.support), 1 + len(task.support) // PHOTOS_FOR_WEIGHT))
    )
    spreads = {name: float(parts[name].std(1).mean()) for name in head.word_parts if name in parts}
    if not spreads:
        return None, None
    others = [scores for name, scores in parts.items() if name not in spreads]
    total = max(sum(spreads.values()) + (float(torch.stack(others).sum(0).std(1).mean()) if others else 0), 1e-9)
    return round(sum(spreads.values()) / total, 3), round(spreads["traits"] / total, 3) if "traits" in spreads else None
