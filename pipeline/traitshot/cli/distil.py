"""`traitshot distil`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from traitshot.cli.options import (
    Device,
    Exclude,
    Executor,
    GroupColumn,
    ModelFolder,
    PathColumn,
    Pattern,
    settings_from,
)
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot distil model pile/ -o small"


def distil(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(help="Unlabelled photos, as folders or tables. Give 400 or more.")],
    output: Annotated[Path, Option("-o", "--output", help="The small model's folder: new, empty or another model.")],
    size: Annotated[
        int | None, Option(help="The side of its view in pixels. Default: 160, or 96 for tiny photos.")
    ] = None,
    pattern: Pattern = None,
    path_column: PathColumn = None,
    group_column: GroupColumn = None,
    exclude: Exclude = None,
    force: Annotated[bool, Option("--force", help="Replace a model even if it has other classes.")] = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Teach a small, fast model from a model's answers on unlabelled photos."""
    options = {"pattern": pattern, "path_column": path_column, "group_column": group_column, "exclude": exclude}
    settings = settings_from(options | {"student.size": size, "device": device, "executor": executor}, None)
    if output.resolve() == model.resolve():
        raise TraitshotError(f"The student would replace its teacher in {model}. Choose another folder.")

    from traitshot.data.merging import unlabelled_photos
    from traitshot.encoders.runtime import Runtime
    from traitshot.model import distilling
    from traitshot.model.folder import require_classes_kept, require_replaceable
    from traitshot.model.model import Model
    from traitshot.model.pool import Pool
    from traitshot.report.student import student_summary

    require_replaceable(output)
    distilling.require_imitable(teacher := Model.load(model))
    if not force:
        require_classes_kept(output, teacher.labels)
    pile = Pool(*unlabelled_photos(paths, settings, most=distilling.MOST_VIEWS))
    student = distilling.distil(teacher, pile, Runtime.of(settings), settings.student.size)
    student.save(output)
    print(student_summary(student, teacher, output))
