"""`traitshot fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from traitshot.cli.options import Assignments, Backbone, Data, settings_from

EXAMPLE = "traitshot fit photos/ -o model --shots 8 -S views=2"


def fit(
    data: Data,
    output: Annotated[Path, Option("-o", "--output", help="The model's folder: new, empty or another model.")],
    shots: Annotated[str, Option(metavar="N|all", help="Photos a class to learn from.")] = "all",
    seed: Annotated[int | None, Option(help="Which photos are drawn. Default: 1.")] = None,
    method: Annotated[str | None, Option(help="fusion (default), bct, ecer or a baseline such as gda.")] = None,
    backbone: Backbone = None,
    descriptions: Annotated[Path | None, Option(help="A JSON file or table of each class's traits.")] = None,
    llm: Annotated[str | None, Option(help="A litellm model to ask for traits, such as openai/gpt-4o.")] = None,
    class_names: Annotated[Path | None, Option(help="A table of label and readable name.")] = None,
    assignments: Assignments = None,
) -> None:
    """Learn a classifier from labelled photos, and save it."""
    options = {"shots": shots, "seed": seed, "method": method, "backbone": backbone, "llm.model": llm}
    settings = settings_from(options | {"descriptions": descriptions, "class_names": class_names}, assignments)

    from traitshot.data.index import index_data
    from traitshot.data.reader import DataReader
    from traitshot.data.tables import write_table
    from traitshot.model.folder import SKIPPED, require_replaceable

    require_replaceable(output)
    images, skipped = index_data(data)

    from traitshot.cli.summaries import fit_summary
    from traitshot.model.fitting import fit_model

    model = fit_model(images, DataReader(data), settings)
    model.save(output)
    if not skipped.empty:
        write_table(skipped, output / SKIPPED)
    print(fit_summary(model, output, len(skipped)))
