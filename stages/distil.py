"""Teach a small model from the saved model's answers on `student.photos`. No query is among them, nor a relative."""

from stages.stage import ARTIFACTS, leave_unused, read, run
from traitshot.config.settings import Settings


def distil(settings: Settings) -> None:
    if not settings.student.photos:
        return leave_unused("student")
    import pandas as pd

    from traitshot.data.merging import unlabelled_photos
    from traitshot.data.reader import DataReader
    from traitshot.data.splits import is_training
    from traitshot.encoders.runtime import Runtime
    from traitshot.model import distilling
    from traitshot.model.model import Model
    from traitshot.model.pool import Pool
    from traitshot.report.student import student_summary

    distilling.require_imitable(teacher := Model.load(ARTIFACTS / "model"))
    images = read("images")
    found = Pool(*unlabelled_photos([settings.student.photos], settings, most=distilling.MOST_VIEWS))
    pile = found.beside(images, DataReader(settings.data), pd.concat([read("queries"), images[~is_training(images)]]))
    student = distilling.distil(teacher, pile, Runtime.of(settings), settings.student.size)
    student.save(ARTIFACTS / "student")
    return print(student_summary(student, teacher, ARTIFACTS / "student"))


if __name__ == "__main__":
    run(distil)
