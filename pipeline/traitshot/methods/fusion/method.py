"""The default method."""

from dataclasses import replace

from traitshot.encoders.inputs import VECTORS
from traitshot.methods.cascade import CascadeHead
from traitshot.methods.fusion.fit import fit_fusion
from traitshot.methods.fusion.hyperparameters import CONSTANTS, Constants
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.methods.unlabelled.distilling import POOLED_MARGIN, distilled
from traitshot.methods.unlabelled.fit import learn_from_pool

MARGIN = 2.5
"""The lead in logits from which the backbone's answer stands."""


class Fusion(Method):
    reads_views = needs_photos = False
    reads_unlabelled = multi_label = True

    def __init__(self, constants: Constants = CONSTANTS) -> None:
        self.constants = constants

    def fit(self, task: Task) -> Head:
        if task.support.multi_label:
            return fit_fusion(task, self.constants)
        labelled = replace(task, unlabelled=None)
        full, backbone_only = learn_from_pool(fit_fusion(labelled, self.constants), task), labelled.only(VECTORS)
        if not task.settings.fusion.cascade or len(backbone_only.support.features) == len(task.support.features):
            return full
        if not (backbone_only.texts or task.support.counts.all()):  # a class in words needs the extra encoders
            return full
        first = fit_fusion(backbone_only, self.constants)
        if task.unlabelled:
            return CascadeHead.of(distilled(first, full, task), full, POOLED_MARGIN)
        return CascadeHead.of(first, full, MARGIN)
