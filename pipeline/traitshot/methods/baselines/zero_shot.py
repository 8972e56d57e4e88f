"""CLIP on the classes' words, with no photo."""

from traitshot.methods.baselines.heads import TextHead
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task


class ZeroShot(Method):
    """Each class's name in the templates."""

    needs_text = True
    reads_photos = reads_views = reads_extra_encoders = needs_photos = False

    def fit(self, task: Task) -> Head:
        return TextHead({"texts": task.texts["embedding"].names})


class ZeroShotDescriptions(ZeroShot):
    """The mean of each class's own descriptions, or its name if it has none."""

    def fit(self, task: Task) -> Head:
        texts = task.texts["embedding"]
        return TextHead({"texts": texts.or_names(texts.descriptions)})
