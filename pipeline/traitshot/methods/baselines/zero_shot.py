"""CLIP on the classes' words, with no photo."""

from traitshot.methods.baselines.heads import TextHead, text_state
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task


class ZeroShot(Method):
    """Each class's name in the templates, as every encoder with a text side reads it."""

    needs_text = True
    reads_photos = reads_views = needs_photos = False

    def fit(self, task: Task) -> Head:
        return TextHead(text_state("texts", {feature: own.names for feature, own in task.texts.items()}))


class ZeroShotDescriptions(ZeroShot):
    """The mean of each class's own descriptions, or its name if it has none. An extra encoder reads only names."""

    def fit(self, task: Task) -> Head:
        vectors = {feature: own.or_names(own.descriptions) for feature, own in task.texts.items()}
        return TextHead(text_state("texts", vectors))
