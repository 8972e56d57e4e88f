"""`traitshot benchmark`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, Force, settings_from
from traitshot.core.errors import TraitshotError, some

EXAMPLE = "traitshot benchmark eurosat/ pets/ --shots 1,4 --methods fusion,linear_probe"


def benchmark(
    data: Annotated[list[Path], Argument(help="Data sets, in any layout.")],
    shots: Annotated[str, Option(help="Shot counts, separated by commas.")] = "1,2,4,8,16",
    seeds: Annotated[str, Option(help="Seeds, separated by commas.")] = "1,2,3",
    methods: Annotated[str | None, Option(help="Methods, separated by commas. Default: all but ecer.")] = None,
    output: Annotated[Path, Option("-o", "--output", help="The folder for the results.")] = Path("benchmark"),
    unlabelled: Annotated[
        int,
        Option(
            "--unlabelled",
            "--unlabeled",
            min=0,
            metavar="N",
            help="Also run with up to N more training photos per class, their labels hidden.",
        ),
    ] = 0,
    force: Force = False,
    backbone: Backbone = None,
    assignments: Assignments = None,
) -> None:
    """Compare methods over data sets, shots and seeds. Run it again to go on where it stopped."""
    settings = settings_from({"backbone": backbone}, assignments)
    if taken := settings.model_fields_set & {"data", "shots", "seed", "method"}:
        raise TraitshotError(f"-S cannot set {some(sorted(taken))} here. Use --shots, --seeds and --methods.")
    counts, names = _each("shots", shots), _each("method", methods) if methods else settings.all_methods
    if "all" in counts:
        raise TraitshotError("--shots takes numbers here, so that the runs can be compared.")
    seed_list = _each("seed", seeds)
    if unlabelled and settings.unlabelled:
        raise TraitshotError("--unlabelled and -S unlabelled each give a pool. Choose one.")

    import pandas as pd

    from traitshot.evaluation.benchmark import run_grid
    from traitshot.report.benchmark import require_results_folder, write_results

    require_results_folder(output, force)
    runs = pd.DataFrame(run_grid(data, sorted(counts), seed_list, names, settings, unlabelled))
    print(write_results(runs, output), end="")


def _each(key: str, values: str) -> list[Any]:
    """A list separated by commas, each item checked as the setting `key`."""
    items = (getattr(settings_from({key: value.strip()}, None), key) for value in values.split(","))
    return list(dict.fromkeys(items))
