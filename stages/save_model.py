"""Calibrate the chosen method's head, and save it as a classifier that needs nothing else."""

from stages.inputs import read_embeddings, read_selection, read_support
from stages.stage import ARTIFACTS, head_file, read, run, write
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.data.reader import DataReader
from traitshot.data.thumbnails import thumbnails
from traitshot.encoders.encoder import backbone_of
from traitshot.evaluation.suspects import suspects
from traitshot.methods.registry import HEAD_TYPES, Learner, needed_by
from traitshot.model.model import Model
from traitshot.traits.summary import Traits


def save_model(settings: Settings) -> None:
    if settings.method == "ecer":
        raise TraitshotError("ECER has its own pipeline, stages/ecer/dvc.yaml. Then use `traitshot fit --method ecer`.")
    method, photos, support = settings.method, read("support"), read_support(patches=settings.method == "bct")
    write("suspects", suspects(support, photos))
    support = support if needed_by(settings, method).extra_encoders else support.without("extra")
    traits = Traits(read("classes"), read("descriptions"), read_embeddings(), read("clusters"), read("entities"))
    learner, selection, fitted = Learner(traits, backbone_of(settings), settings), read_selection(), head_file(method)
    head = HEAD_TYPES[method].read(fitted) if fitted.exists() else learner.fit(method, support, selection)
    Model.assemble(head, learner, support, selection, photos).save(ARTIFACTS / "model")
    thumbnails(photos, DataReader(settings.data))


if __name__ == "__main__":
    run(save_model)
