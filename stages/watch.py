"""Write a fingerprint of all that DVC cannot watch by itself. A stage reruns when one of its own changes."""

from pathlib import Path

from stages.lineup import methods_of
from stages.stage import ARTIFACTS, run
from stages.watching.files import photo_files, weight_files
from stages.watching.fingerprints import write_fingerprints
from traitshot.cli.workspace import require_upgraded
from traitshot.config.settings import Settings
from traitshot.methods.registry import require_methods


def watch(settings: Settings) -> None:
    require_upgraded(Path())
    require_methods(*settings.all_methods)
    weights = weight_files(settings.backbone, *settings.extra_encoders, *filter(None, [settings.patches.encoder]))
    files = {
        "photos": photo_files(settings.data, settings),
        "unlabelled": photo_files(settings.unlabelled, settings),
        "student": photo_files(settings.student.photos, settings),
        "weights": weights + (weight_files(str(settings.ecer.model)) if "ecer" in settings.all_methods else []),
    }
    write_fingerprints(Path("dvc.yaml"), ARTIFACTS / "fingerprints", settings, files, methods_of)


if __name__ == "__main__":
    run(watch)
