"""The traits that a fitted model shows for each class, and what its photos say of them."""

from traitshot.methods.head import Head
from traitshot.methods.task import Task
from traitshot.model.evidence import Trait, WordsVerdict

TRAITS_SHOWN = 20


def judge_words(head: Head, task: Task) -> tuple[dict[str, list[Trait]], WordsVerdict]:
    """Each class's traits by its label, and the verdict on them all."""
    assert task.traits is not None
    own = task.traits.descriptions.groupby("label").head(TRAITS_SHOWN).groupby("label")["text"].unique()
    shown = {label: [Trait(text=text) for text in own.get(label, [])] for label in task.traits.classes["label"]}
    return shown, WordsVerdict()
