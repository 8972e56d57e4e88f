"""What `distil` tells a person."""

from pathlib import Path

from traitshot.core.errors import some
from traitshot.core.text import printable
from traitshot.model.distilling import MOST_VIEWS
from traitshot.model.model import Model

ENOUGH_OF_A_CLASS = 30
GOOD_AGREEMENT = 80


def student_summary(student: Model, teacher: Model, folder: Path) -> str:
    manifest, labels, found = student.manifest, student.labels, student.manifest.agreement
    assert found
    most = ", which is the most that it takes" * (manifest.unlabelled == MOST_VIEWS)
    lines = [
        f"Saved {folder}: a student of {len(labels)} classes, from {manifest.unlabelled} photos{most}.",
        f"It gives its teacher's answer for {found.share:.1f}% ± {found.ci95:.1f} of them, "
        f"with each of their {found.groups} groups held out in turn. This is agreement, not accuracy.",
    ]
    classes = list(zip(labels, found.class_groups, found.class_shares, strict=True))
    if absent := [label for label, groups, _ in classes if not groups]:
        lines.append(
            f"The pile is too small: the teacher finds no {some(absent)} in it, so the student will miss those."
        )
    if few := [label for label, groups, _ in classes if 0 < groups < ENOUGH_OF_A_CLASS]:
        lines.append(
            f"The pile is too small: it has under {ENOUGH_OF_A_CLASS} unrelated photos of {some(few)}, "
            "by the teacher's answers. Add more, and distil again."
        )
    share, label = min((share, label) for label, groups, share in classes if groups)
    if share < GOOD_AGREEMENT:
        lines.append(f"It agrees least on {label!r}, where it keeps {share:.0f}% of the teacher's answers.")
    for point in teacher.manifest.calibration.operating_points:
        lines.append(
            f"It does not keep the promise to miss at most {100 * point.miss_at_most:g}% of {labels[point.number]!r}, "
            "which only labelled photos can back. It answers with the most probable class."
        )
    return printable("\n".join(lines))
