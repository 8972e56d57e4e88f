"""The `traitshot` command. Each command imports what it needs when it runs, so that help appears at once."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from traitshot.core.console import say
from traitshot.core.errors import TraitshotError, exit_on_user_error, some
from traitshot.core.startup import calm_garbage_collector

if TYPE_CHECKING:
    from traitshot.config.settings import Settings
    from traitshot.encoders.runtime import Runtime

app = typer.Typer(
    help="An image classifier from a few photos a class.",
    epilog="Example: traitshot fit photos/ -o model && traitshot predict model new/",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # its tracebacks print local variables, which may hold a key
)

Data = Annotated[Path, Argument(help="A folder a class, train/ and test/, a table of path and label, or Parquet.")]
ModelFolder = Annotated[Path, Argument(help="A folder that `fit` wrote, or a pipeline's artifacts/model.")]
Backbone = Annotated[str | None, Option(help="ViT-B-32 (default), RN50, RN101, ViT-B-16 or another open_clip model.")]
Device = Annotated[str, Option(help="auto, cpu, cuda or mps.")]
Executor = Annotated[str, Option(help="local, or ray to encode the photos on Ray Data.")]
Assignments = Annotated[
    list[str] | None, Option("-S", "--set", metavar="KEY=VALUE", help="Any setting of params.yaml. Repeatable.")
]


@app.command(epilog="Example: traitshot fit photos/ -o model --shots 8 -S views=2")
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
    settings = _settings(options | {"descriptions": descriptions, "class_names": class_names}, assignments)

    from traitshot.data.index import index_data
    from traitshot.data.reader import DataReader
    from traitshot.data.tables import write_table
    from traitshot.model_folder import SKIPPED, require_replaceable

    require_replaceable(output)
    images, skipped = index_data(data)

    from traitshot.fitting import fit_model
    from traitshot.summaries import fit_summary

    model = fit_model(images, DataReader(data), settings)
    model.save(output)
    if not skipped.empty:
        write_table(skipped, output / SKIPPED)
    print(fit_summary(model, output, len(skipped)))


@app.command(epilog="Example: traitshot predict model new/ extra.jpg --top 3 -o answers.csv")
def predict(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(help="Images, or folders to search for images.")],
    output: Annotated[
        Path | None, Option("-o", "--output", help="A .csv, .tsv, .parquet or .jsonl file. Default: CSV to stdout.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many classes to list for each image.")] = 1,
    reject_unknown: Annotated[
        bool, Option("--reject-unknown", help='Answer "none of these" for a photo of no known class.')
    ] = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Classify photos. One that cannot be read keeps its row, with the reason and no label."""
    from traitshot.data.sources import Sources
    from traitshot.data.tables import SUFFIXES, to_csv, write_table

    if output and output.suffix.lower() not in SUFFIXES:
        raise TraitshotError(f"Cannot write {output}. End the name in one of {some(SUFFIXES)}.")
    if missing := [path for path in paths if not path.exists()]:
        raise TraitshotError(f"There is no file or folder {some(missing)}.")
    if not (sources := Sources(paths)).paths:
        raise TraitshotError(f"There are no images in {some(paths)}.")

    from traitshot.model import Model
    from traitshot.prediction import prediction_table

    runtime = _runtime(device, executor)
    table = prediction_table(Model.load(model), sources.paths, sources.read, runtime, top, reject_unknown)
    if output:
        write_table(table, output)
        say(f"Wrote {len(table)} rows to {output}.")
    else:
        print(to_csv(table), end="")


@app.command(epilog="Example: traitshot evaluate model other_photos/ --json")
def evaluate(
    model: ModelFolder,
    data: Data,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
    device: Device = "auto",
    executor: Executor = "local",
) -> None:
    """Measure a model on labelled photos: the test split if there is one, and never photos that it saw."""
    from traitshot.data.index import index_data
    from traitshot.data.reader import DataReader
    from traitshot.model import Model
    from traitshot.prediction import evaluate_model
    from traitshot.summaries import evaluation_summary

    images = index_data(data, for_fitting=False).images
    metrics = evaluate_model(Model.load(model), images, DataReader(data), _runtime(device, executor))
    print(json.dumps(metrics, indent=2, ensure_ascii=False) if as_json else evaluation_summary(metrics))


@app.command(epilog="Example: traitshot explain model new/photo.jpg -o why.png")
def explain(
    model: ModelFolder,
    image: Annotated[Path, Argument(help="One photo.")],
    output: Annotated[Path | None, Option("-o", "--output", help="A .png file for the picture with its maps.")] = None,
    device: Device = "auto",
) -> None:
    """Show why one photo gets its label: the scores, like photos, the traits, and where they are found."""
    if output and (output.suffix.lower() != ".png" or output.resolve() == image.resolve()):
        raise TraitshotError(f"Cannot write {output}. Give a name that ends in .png and is not the photo's.")

    from traitshot.classifier import FewShotClassifier

    explanation = FewShotClassifier.load(model, device=device).explain(image)
    print(explanation)
    if output:
        explanation.save(output)
        say(f"Wrote {output}.")


@app.command(epilog="Example: traitshot inspect properties --class sandal")
def inspect(
    table: Annotated[str, Argument(help="descriptions, clusters, properties, entities, errors or skipped.")],
    wanted_class: Annotated[str | None, Option("--class", help="Only this class, by label or name.")] = None,
    csv: Annotated[bool, Option("--csv", help="Print every row as CSV.")] = False,
    artifacts: Annotated[Path, Option(help="The folder that `dvc repro` filled.")] = Path("artifacts"),
) -> None:
    """Read one of the pipeline's tables."""
    from traitshot.data.tables import to_csv
    from traitshot.report.inspection import flat, inspected, show

    rows = inspected(table, artifacts, wanted_class)
    if csv:
        print(to_csv(flat(rows)), end="")
    else:
        show(rows)


@app.command(epilog="Example: traitshot export model -o model.onnx")
def export(model: ModelFolder, output: Annotated[Path, Option("-o", "--output", help="The .onnx file.")]) -> None:
    """Write one ONNX file that goes from a photo's pixels to its class probabilities."""
    if output.suffix.lower() != ".onnx" or output.is_dir():
        raise TraitshotError(f"Cannot write {output}. Give a file name that ends in .onnx.")

    from traitshot.export import export_onnx
    from traitshot.model import Model

    export_onnx(Model.load(model), output)
    print(f"Wrote {output} ({output.stat().st_size / 1e6:.0f} MB).")


@app.command(epilog="Example: traitshot init ws --data photos/ && cd ws && dvc repro")
def init(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    data: Annotated[Path | None, Option(help="Your photos, which stay where they are. Default: the demo.")] = None,
    upgrade: Annotated[bool, Option("--upgrade", help="Put this release's code into an existing workspace.")] = False,
) -> None:
    """Create a DVC workspace for experiments, with its own copy of the code."""
    from traitshot.workspace import create_workspace, upgrade_workspace

    if upgrade and data:
        raise TraitshotError("--upgrade keeps the workspace's data. To change it, edit `data` in params.yaml.")
    if upgrade:
        upgrade_workspace(folder)
        print(f"Upgraded {folder}. Read `git diff` there, commit, and run `dvc repro`.")
    else:
        create_workspace(folder, data)
        print(f"Created {folder}. Run `dvc repro` there.")


@app.command(epilog="Example: traitshot benchmark eurosat/ pets/ --shots 1,4 --methods fusion,linear_probe")
def benchmark(
    data: Annotated[list[Path], Argument(help="Data sets, in any layout.")],
    shots: Annotated[str, Option(help="Shot counts, separated by commas.")] = "1,2,4,8,16",
    seeds: Annotated[str, Option(help="Seeds, separated by commas.")] = "1,2,3",
    methods: Annotated[str | None, Option(help="Methods, separated by commas. Default: all but ecer.")] = None,
    output: Annotated[Path, Option("-o", "--output", help="The folder for the results.")] = Path("benchmark"),
    backbone: Backbone = None,
    assignments: Assignments = None,
) -> None:
    """Compare methods over data sets, shots and seeds. Run it again to go on where it stopped."""
    from traitshot.config.settings import METHODS

    settings = _settings({"backbone": backbone}, assignments)
    if taken := settings.model_fields_set & {"data", "shots", "seed", "method"}:
        raise TraitshotError(f"-S cannot set {some(sorted(taken))} here. Use --shots, --seeds and --methods.")
    usual = [name for name in METHODS if name != "ecer"]
    counts, names = _each("shots", shots), _each("method", methods) if methods else usual
    if "all" in counts:
        raise TraitshotError("--shots takes numbers here, so that the runs can be compared.")
    seed_list = _each("seed", seeds)
    output.mkdir(parents=True, exist_ok=True)

    import pandas as pd

    from traitshot.benchmark.grid import run_grid
    from traitshot.benchmark.summary import write_results

    print(write_results(pd.DataFrame(run_grid(data, sorted(counts), seed_list, names, settings)), output), end="")


@app.command(epilog="Example: traitshot store --prune 30")
def store(
    prune: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Delete what is older, except the LLM's replies.")
    ] = None,
) -> None:
    """Show what the store of features, embeddings and LLM replies holds. Whatever is deleted is computed again."""
    from traitshot.core.store import Store, store_root, stored_kinds

    print(store_root())
    for kind in stored_kinds():
        if prune is not None and kind != "llm":
            Store(kind).prune(prune)
        sizes = [entry.stat().st_size for entry in Store(kind).entries()]
        print(f"{sum(sizes) / 1e6:10.1f} MB {len(sizes):9} entries  {kind}")


def _settings(options: dict[str, Any], assignments: list[str] | None) -> "Settings":
    from traitshot.config.reading import make_settings, parse_assignments

    given = {key: value for key, value in options.items() if value is not None}
    return make_settings(given, parse_assignments(assignments or []))


def _each(key: str, values: str) -> list[Any]:
    """A list separated by commas, each item checked as the setting `key`."""
    items = (getattr(_settings({key: value.strip()}, None), key) for value in values.split(","))
    return list(dict.fromkeys(items))


def _runtime(device: str, executor: str) -> "Runtime":
    from traitshot.encoders.runtime import Runtime

    return Runtime.of(_settings({"device": device, "executor": executor}, None))


def main() -> None:
    calm_garbage_collector()
    with exit_on_user_error():
        app()
