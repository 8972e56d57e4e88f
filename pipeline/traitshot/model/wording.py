"""The traits that a fitted model uses for each class, and what its photos say of them."""

import pandas as pd
import torch

from traitshot.methods.baselines.heads import TextHead
from traitshot.methods.bct.head import BCTHead
from traitshot.methods.fusion.cascade import CascadeHead
from traitshot.methods.fusion.head import FusionHead
from traitshot.methods.head import Head
from traitshot.methods.registry import head_name
from traitshot.methods.task import Task
from traitshot.methods.traits.head import TraitsHead
from traitshot.model.evidence import Trait, WordsVerdict
from traitshot.traits.contradiction import contradicted
from traitshot.traits.properties import dominant_properties
from traitshot.traits.rows import own_traits
from traitshot.traits.scoring import judged

TRAITS_SHOWN = 20
PHOTOS_FOR_WEIGHT = 256


def judge_words(head: Head, task: Task) -> tuple[dict[str, list[Trait]], WordsVerdict]:
    """Each class's traits by its label, the best borne out first, and the verdict on them all."""
    traits, head = task.traits, head.full if isinstance(head, CascadeHead) else head
    assert traits is not None
    used = judged(_traits_used(head, task), traits.embeddings, task.support, traits.classes)
    best = used.sort_values("score", ascending=False, kind="stable").groupby("label").head(TRAITS_SHOWN)
    shown: dict[str, list[Trait]] = {label: [] for label in traits.classes["label"]}
    for label, text, score in zip(best["label"], best["text"], best["score"], strict=True):
        shown[label].append(Trait(text=text, score=None if pd.isna(score) else score))
    weight, traits_weight = _weights(head, task)
    doubted = [] if used.empty else contradicted(traits, task.support)
    return shown, WordsVerdict(weight=weight, traits_weight=traits_weight, contradicted=doubted)


def _traits_used(head: Head, task: Task) -> pd.DataFrame:
    """`label` and `text`."""
    traits = task.traits
    assert traits is not None
    table = own_traits(traits.descriptions, traits.classes)
    words = head.words if isinstance(head, FusionHead) else head
    if isinstance(words, TraitsHead):
        labels = traits.classes["label"].tolist()
        table = pd.DataFrame([(labels[owner], text) for owner, text in words.traits], columns=["label", "text"])
    elif isinstance(head, BCTHead):
        table = dominant_properties(task.support, traits, task.settings.traits).query("text != ''")
    elif head_name(head) == "ECERHead":
        table = traits.entities[traits.entities["selected"]]
    elif not isinstance(head, TextHead) or head.state["texts"].equal(task.texts["embedding"].names):
        table = table[:0]
    return table[["label", "text"]].drop_duplicates(ignore_index=True)


def _weights(head: Head, task: Task) -> tuple[float | None, float | None]:
    """The share of all the words, and of the traits alone, in how far a support photo's class scores spread."""
    if isinstance(head, TraitsHead):
        return 1.0, 1.0
    if not (isinstance(head, FusionHead) and len(task.support) and task.texts):
        return None, None
    photos = task.support.plain(torch.arange(0, len(task.support), 1 + len(task.support) // PHOTOS_FOR_WEIGHT))
    parts = {**head.words.parts(photos), "photos": head.scores(photos) - head.words.scores(photos)}
    spreads = {name: float(scores.std(1).mean()) for name, scores in parts.items()}
    total = max(sum(spreads.values()), 1e-9)
    return round(1 - spreads["photos"] / total, 3), round(spreads["traits"] / total, 3) if "traits" in parts else None
