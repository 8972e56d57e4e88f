"""`traitshot check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, reads_data, settings_from
from traitshot.core.errors import some
from traitshot.core.text import printable

if TYPE_CHECKING:
    from traitshot.data.index import Index

EXAMPLE = "traitshot check photos/ --exclude '*_thumb.jpg'"
SHOWN = 20


@reads_data
def check(
    data: Annotated[list[Path], Argument(help="Folders or tables, as `fit` takes them.")],
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    assignments: Assignments = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how data is read: its layout, its classes and what is left out. Nothing is encoded."""
    settings = settings_from(reading, assignments)

    from traitshot.data.classes import class_table
    from traitshot.data.index import build_index
    from traitshot.data.summary import figures

    index = build_index(data, settings, require_labels=False)
    print(json.dumps(figures(index), indent=2) if as_json else printable(full_summary(index)))
    if index.images["label"].nunique() > 1:  # says whether they are a known data set's
        class_table(index.images["label"], settings.class_names, settings.dataset)


def full_summary(index: "Index") -> str:
    from traitshot.data.summary import class_counts, ignored, notes, unlabelled_folders

    counts = class_counts(index)
    lines = [f"Read {reading.path} as {reading.how} (layout: {reading.layout})." for reading in index.readings]
    lines += ["", " train    test  class"]
    lines += [f"{own['train']:6}  {own['test']:6}  {label}" for label, own in counts.iterrows()]
    lines += [f"{counts['train'].sum():6}  {counts['test'].sum():6}  in all", ""]
    lines.append(f"Groups: {index.images['group'].nunique()}")
    if counts["test"].any():
        lines.append(f"Test photos that are near-copies of training photos: {len(index.near_copies_in_test)}")
        lines += _listed([f"{path!r}: like {of!r}" for path, of in index.near_copies_in_test.to_numpy()])
    lines.append(
        f"Unlabelled: {len(index.unlabelled)}" + f", in {unlabelled_folders(index)}" * bool(len(index.unlabelled))
    )
    lines.append(f"Skipped: {len(index.skipped)}")
    lines += _listed([f"{path!r}: {reason}" for path, _, reason in index.skipped.to_numpy()])
    lines.append(f"Ignored: {sum(map(len, ignored(index).values()))}")
    lines += [f"  {kind}: {some(paths, 2)}" for kind, paths in ignored(index).items()]
    if len(counts) < 2:
        lines.append("A classifier needs two or more classes. Label more photos, or give `fit` their names.")
    elif not counts["train"].any():
        lines.append("`fit` has nothing to learn from. A folder or table with 'test' or 'val' in its name is held out.")
    return "\n".join(lines + notes(index))


def _listed(items: list[str]) -> list[str]:
    return [f"  {item}" for item in items[:SHOWN]] + [f"  and {len(items) - SHOWN} more"] * (len(items) > SHOWN)
