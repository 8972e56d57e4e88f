"""The default method."""

from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task


class Fusion(Method):
    reads_views = False

    def fit(self, task: Task) -> Head:
        return fit_fusion(task)
