"""BCT-CLIP's steps in order. The DVC pipeline keeps each one's result as a stage's output."""

import math
from dataclasses import replace

from traitshot.data.support import FOLDS
from traitshot.encoders.encoder import backbone_of
from traitshot.encoders.runtime import choose_device
from traitshot.methods.bct.cache import TunedCache, tune_cache
from traitshot.methods.bct.contrastive import train_mpg
from traitshot.methods.head import Head
from traitshot.methods.method import Method
from traitshot.methods.task import Task
from traitshot.traits.properties import select


class BCT(Method):
    needs_text = reads_bank = True
    outputs = ("patches",)
    reads_extra_encoders = False

    def fit(self, task: Task) -> Head:
        return fit_bct(task).trained

    def fit_fold(self, task: Task) -> Head:
        """The folds share out the MPG's epochs, which moves the estimate by about half a point."""
        bct = task.settings.bct
        brief = bct.model_copy(update={"mpg": bct.mpg.model_copy(update={"epochs": math.ceil(bct.mpg.epochs / FOLDS)})})
        return self.fit(replace(task, settings=task.settings.model_copy(update={"bct": brief})))


def fit_bct(task: Task) -> TunedCache:
    assert task.traits is not None
    support, settings, device = task.support, task.settings, choose_device(task.settings.device)
    selection = select(support, task.traits, backbone_of(settings), settings.traits)
    mpg, _ = train_mpg(support, selection, settings.bct.mpg, settings.seed, device)
    names = task.texts["embedding"].names
    return tune_cache(support, names, mpg, settings.bct.cache, settings.seed, device)
