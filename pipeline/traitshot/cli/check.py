"""`traitshot check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, Force, reads_data, settings_from
from traitshot.core.console import logger
from traitshot.core.errors import some
from traitshot.core.outputs import require_output
from traitshot.core.text import printable

if TYPE_CHECKING:
    from traitshot.data.index import Index

EXAMPLE = "traitshot check photos/ --pattern '*/{label}/**' -o manifest.csv"
SHOWN = 20


@reads_data
def check(
    data: Annotated[list[Path], Argument(help="Folders or tables, as `fit` takes them.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="Write the reading as a table to edit and give to `fit`.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    force: Force = False,
    assignments: Assignments = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how data is read: its layout, its classes and what is left out. Nothing is encoded."""
    from traitshot.config.project import with_projects

    data, of_project = with_projects(data)
    settings = settings_from(of_project | {key: own for key, own in reading.items() if own is not None}, assignments)

    from traitshot.data.classes import class_table
    from traitshot.data.index import build_index
    from traitshot.data.manifest import write_manifest
    from traitshot.data.summary import class_counts, figures
    from traitshot.data.tables import SUFFIXES

    if output:
        require_output(output, SUFFIXES, lambda _: False, inputs=data, force=force)  # any such table may hold edits
    index = build_index(data, settings, require_labels=False)
    print(json.dumps(figures(index), indent=2) if as_json else printable(full_summary(index)))
    if output:
        write_manifest(index, output)
        logger.info(f"Wrote {output}.")
    if len(labels := class_counts(index).index) > 1:  # says whether they are a known data set's
        class_table(labels, settings.class_names, settings.dataset)


def full_summary(index: "Index") -> str:
    from traitshot.data.summary import class_counts, ignored, notes, totals, unlabelled_folders

    counts = class_counts(index)
    lines = [f"Read {reading.path} as {reading.how} (layout: {reading.layout})." for reading in index.readings]
    lines += ["", " train    test  class"]
    lines += [f"{own['train']:6}  {own['test']:6}  {label}" for label, own in counts.iterrows()]
    lines += ["{:6}  {:6}  in all".format(*totals(index)), ""]
    if not index.marks.empty:
        lines.append(f"Marks: {len(index.marks)}, on {index.marks['path'].nunique()} photos")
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
