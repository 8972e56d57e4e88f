"""Learn a detector of small details, if the support set has marks or one class, or fusion's estimate is poor."""

from stages.lineup import head_file
from stages.stage import ARTIFACTS, as_measured, only_good, read, run
from stages.task import read_task
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.methods.head_files import read_head
from traitshot.model.calibration import Estimate
from traitshot.model.details import learn_details
from traitshot.model.fitting import finish_model
from traitshot.model.unusual import learn_unusual
from traitshot.patches.learning import write_learned


def fit_patches(settings: Settings) -> None:
    photos, files, output = read("support"), DataReader(settings.data), ARTIFACTS / "patches.safetensors"
    if only_good():
        return write_learned(learn_unusual(photos, files, as_measured(settings)), output)
    task = read_task([settings.method], as_measured(settings))

    def estimate() -> Estimate | None:
        return finish_model(read_head(head_file("fusion"), "fusion"), task, photos).manifest.calibration.estimate

    return write_learned(learn_details(task, photos, files, read("support_marks"), estimate), output)


if __name__ == "__main__":
    run(fit_patches)
