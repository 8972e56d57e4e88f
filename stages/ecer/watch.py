"""Write a fingerprint of all that DVC cannot watch by itself. A stage reruns when one of its own changes."""

from pathlib import Path

from stages.ecer.files import FOLDER
from stages.stage import run
from stages.watching.files import photo_files, weight_files
from stages.watching.fingerprints import write_fingerprints
from traitshot.config.settings import Settings


def watch(settings: Settings) -> None:
    own = settings.ecer
    files = {"photos": photo_files(own.data) + photo_files(own.test_data), "weights": weight_files(own.clip)}
    write_fingerprints(Path("stages/ecer/dvc.yaml"), FOLDER / "fingerprints", settings, files)


if __name__ == "__main__":
    run(watch)
