"""The interface of every method, a researcher's own included."""

from abc import ABC, abstractmethod
from typing import ClassVar

from traitshot.config.settings import Settings
from traitshot.encoders.inputs import BACKBONE, VECTORS, Input, Inputs, usual_inputs
from traitshot.methods.head import Head
from traitshot.methods.task import Task


class Method(ABC):
    """Declares what it reads, and fits a head. Only what some method reads is encoded."""

    head: ClassVar[type[Head] | None] = None
    """The class of the head that `fit` returns, unless that is one of traitshot's own."""

    outputs: ClassVar[tuple[str, ...]] = ()
    """What it reads of the backbone beside the vectors, such as `patches` or `block6`."""

    reads_photos: ClassVar[bool] = True
    reads_views: ClassVar[bool] = True
    reads_extra_encoders: ClassVar[bool] = True
    reads_unlabelled: ClassVar[bool] = False

    reads_bank: ClassVar[bool] = False
    """Whether it chooses among the general traits, which are embedded only then."""

    needs_text: ClassVar[bool] = False
    """Whether the backbone must read text."""

    needs_photos: ClassVar[bool] = True
    """Whether every class must have a support photo."""

    multi_label: ClassVar[bool] = False
    """Whether it can learn from a `MultiLabelSupport`. Its head then scores each class's log-odds against the rest."""

    @abstractmethod
    def fit(self, task: Task) -> Head: ...

    def fit_fold(self, task: Task) -> Head:
        """The fit that calibration repeats on each fold, which a slow method may shorten."""
        return self.fit(task)

    def inputs(self, settings: Settings) -> Inputs:
        """All that it reads of a photo. Add to these for another encoder or view."""
        usual = usual_inputs(settings) if self.reads_extra_encoders else {}
        return usual | {BACKBONE: Input(settings.backbone, (*VECTORS, *self.outputs))}
