"""Learn a detector of small details, if the support set has marks or fusion's estimate is poor."""

from stages.lineup import head_file
from stages.stage import ARTIFACTS, as_measured, read, run
from stages.task import read_task
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.methods.head_files import read_head
from traitshot.model.calibration import Estimate
from traitshot.model.details import learn_details
from traitshot.model.fitting import finish_model
from traitshot.patches.learning import write_learned


def fit_patches(settings: Settings) -> None:
    task, photos = read_task([settings.method], as_measured(settings)), read("support")

    def estimate() -> Estimate | None:
        return finish_model(read_head(head_file("fusion"), "fusion"), task, photos).manifest.calibration.estimate

    learned = learn_details(task, photos, DataReader(settings.data), read("support_marks"), estimate)
    write_learned(learned, ARTIFACTS / "patches.safetensors")


if __name__ == "__main__":
    run(fit_patches)
