"""Calibrate the chosen method's head, and save it as a classifier that needs nothing else."""

from stages.inputs import read_embeddings, read_support
from stages.stage import ARTIFACTS, head_file, read, run
from traitshot.config import Settings
from traitshot.encoders.extraction import Extractor
from traitshot.methods import HEAD_TYPES, Learner
from traitshot.model import Model
from traitshot.traits.summary import Traits


def save_model(settings: Settings) -> None:
    method, extractor = settings.method, Extractor.of(settings.for_methods(settings.method))
    traits = Traits(read("classes"), read("descriptions"), read_embeddings(), read("clusters"), read("entities"))
    learner, support = Learner(traits, extractor.backbone, settings), read_support(patches=method == "bct")
    fitted = head_file(method)
    head = HEAD_TYPES[method].read(fitted) if fitted.exists() else learner.fit(method, support)
    calibration = learner.calibrate(method, support)
    Model.assemble(head, calibration, traits.classes, read("support"), extractor, settings).save(ARTIFACTS / "model")


if __name__ == "__main__":
    run(save_model)
