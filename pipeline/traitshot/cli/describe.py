"""`traitshot describe`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, Force, reads_data, settings_from
from traitshot.core.errors import TraitshotError, some
from traitshot.core.outputs import require_output
from traitshot.core.text import printable

EXAMPLE = "traitshot describe photos/ -o traits.csv --llm openai/gpt-4o"

CLASSES_SHOWN = 12
TRAITS_SHOWN = 3


@reads_data
def describe(
    data: Annotated[list[Path], Argument(help="Labelled photos, as folders or tables.")],
    output: Annotated[Path, Option("-o", "--output", help="The table to write, such as traits.csv.")],
    llm: Annotated[
        str | None, Option(help="A litellm model to ask for traits, or local for one on this machine.")
    ] = None,
    pairs: Annotated[int, Option(min=0, help="How many confused pairs of classes the LLM is asked about.")] = 10,
    vision_model: Annotated[
        str | None, Option(help="A model that writes traits from photos. Up to 3 per class are sent to it.")
    ] = None,
    shots: Annotated[str, Option(metavar="N|all", help="Photos per class that judge the traits.")] = "all",
    seed: Annotated[int | None, Option(help="Which photos are drawn. Default: 1.")] = None,
    backbone: Backbone = None,
    class_names: Annotated[Path | None, Option(help="A table of label and readable name.")] = None,
    force: Force = False,
    assignments: Assignments = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Write each class's traits, scored by the photos, as a table to edit and give to `fit --descriptions`."""
    options = {"shots": shots, "seed": seed, "backbone": backbone, "llm.model": llm, "class_names": class_names}
    settings = settings_from(options | reading, assignments)
    if settings.descriptions:
        raise TraitshotError("describe writes a descriptions file, and reads none. Give yours to fit.")

    from traitshot.data.merging import index_sources
    from traitshot.data.tables import SUFFIXES, write_table

    require_output(output, SUFFIXES, lambda _: False, inputs=data, force=force)  # any such table may hold edits
    index, read = index_sources(data, settings)

    from traitshot.traits.writing.table import write_traits

    traits = write_traits(index.images, read, settings, pairs=pairs, vision_model=vision_model)
    write_table(traits, output)
    written, bare = traits[traits["text"] != ""], traits.loc[traits["text"] == "", "label"]
    best = written.groupby("label")["text"].agg(lambda texts: "; ".join(texts.head(TRAITS_SHOWN)))
    for label, texts in best.head(CLASSES_SHOWN).items():
        print(printable(f"{label}: {texts}"))
    print(f"Wrote {len(written)} traits of {len(best)} classes to {output}.")
    if len(bare):
        print(printable(f"The photos bear out no built-in phrase for {some(bare)}, so those rows are empty."))
        print("Write what each class looks like, label more photos, or ask a model with --llm local.")
    print(f"Edit it, then use it with: traitshot fit ... --descriptions {output}")
