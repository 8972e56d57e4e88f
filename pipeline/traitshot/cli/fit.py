"""`traitshot fit`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, reads_data, settings_from
from traitshot.core.errors import TraitshotError

EXAMPLE = "traitshot fit photos/ corrections.csv --unlabelled pile/ -o model"


@reads_data
def fit(
    output: Annotated[Path, Option("-o", "--output", help="The model's folder: new, empty or another model.")],
    data: Annotated[
        list[Path] | None, Argument(help="Labelled photos, as folders, tables or projects. The later one wins.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option("--unlabelled", "--unlabeled", help="Unlabelled photos to learn from. Repeatable.")
    ] = None,
    shots: Annotated[str, Option(metavar="N|all", help="Photos per class to learn from.")] = "all",
    seed: Annotated[int | None, Option(help="Which photos are drawn. Default: 1.")] = None,
    method: Annotated[str | None, Option(help="fusion (default), traits, bct, ecer, a baseline or your own.")] = None,
    backbone: Backbone = None,
    descriptions: Annotated[Path | None, Option(help="A JSON file or table of each class's traits.")] = None,
    llm: Annotated[str | None, Option(help="A litellm model to ask for traits, or local.")] = None,
    class_names: Annotated[Path | None, Option(help="A table of label and readable name.")] = None,
    miss_at_most: Annotated[
        list[str] | None, Option(metavar="LABEL=5%", help="Set this class's threshold so that it is seldom missed.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace a model even by one that lacks a class of it.")] = False,
    assignments: Assignments = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn a classifier from labelled photos, words and unlabelled photos, and save it."""
    from traitshot.config.project import with_projects

    options: dict[str, Any] = {"shots": shots, "seed": seed, "method": method, "backbone": backbone, "llm.model": llm}
    files = {"descriptions": descriptions, "class_names": class_names}
    options |= files | reading | {"miss_at_most": miss_at_most}
    data, of_project = with_projects(data or [])
    given = {key: value for key, value in options.items() if value is not None}
    settings = settings_from(of_project | given, assignments).anchored()
    pile = [*(unlabelled or []), *filter(None, [settings.unlabelled])]
    if not (data or settings.descriptions or settings.class_names):
        raise TraitshotError("Give labelled photos, or name the classes with --descriptions or --class-names.")

    from traitshot.data.merging import index_sources, unlabelled_photos
    from traitshot.data.tables import write_table
    from traitshot.model.folder import SKIPPED, require_classes_kept, require_replaceable

    require_replaceable(output)
    labelled = bool(data) and not pile  # words alone can name the classes of a pile
    index, read = index_sources(data, settings, require_labels=labelled, lazily=True)
    pool = unlabelled_photos(pile, settings) if pile else None

    from traitshot.cli.summaries import fit_summary, former_manifest
    from traitshot.model.fitting import fit_model
    from traitshot.model.piles import with_piles_found

    check_labels = None if force else partial(require_classes_kept, output)
    model = fit_model(with_piles_found(index.images, read.root), read, settings, pool, check_labels, marks=index.marks)
    former = former_manifest(output)
    model.save(output)
    if not index.skipped.empty:
        write_table(index.skipped, output / SKIPPED)
    print(fit_summary(model, output, index, former))
