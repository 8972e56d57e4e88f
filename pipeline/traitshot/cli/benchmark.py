"""`traitshot benchmark`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from traitshot.cli.options import Assignments, Backbone, Force, reads_data
from traitshot.core.errors import TraitshotError, some

EXAMPLE = "traitshot benchmark eurosat/ pets/ --shots 1,4 --methods fusion,linear_probe"
PARAMS = Path("params.yaml")
PAPERS_SHOTS = (1, 2, 4, 8, 16)


@reads_data
def benchmark(
    data: Annotated[list[Path] | None, Argument(help="Data sets, in any layout. Default: the workspace's.")] = None,
    shots: Annotated[str | None, Option(help="Shot counts, separated by commas. Default: 1,2,4,8,16.")] = None,
    seeds: Annotated[str | None, Option(help="Seeds, separated by commas. Default: 1,2,3.")] = None,
    methods: Annotated[str | None, Option(help="Methods, separated by commas. Default: those of the settings.")] = None,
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
    *,
    reading: dict[str, Any],
) -> None:
    """Compare methods over data sets, shots and seeds. In a workspace, the settings start from its params.yaml."""
    from traitshot.config.reading import make_settings, parse_assignments, read_settings
    from traitshot.core.console import logger
    from traitshot.methods.registry import require_methods

    assigned = parse_assignments(assignments or [])
    if taken := assigned.keys() & {"data", "shots", "seed", "method"}:
        raise TraitshotError(f"-S cannot set {some(sorted(taken))} here. Use --shots, --seeds and --methods.")
    if unlabelled and assigned.get("unlabelled"):
        raise TraitshotError("--unlabelled and -S unlabelled each give a pool. Choose one.")
    in_workspace = PARAMS.is_file() and Path("prompts/templates").is_dir()
    if not data and not in_workspace:
        raise TraitshotError("Name at least one data set, or run this in a workspace.")
    start = read_settings(PARAMS) if in_workspace else make_settings()
    options: dict[str, Any] = {"sweep.shots": _each(shots), "sweep.seeds": _each(seeds), "backbone": backbone}
    given = {key: value for key, value in (options | reading).items() if value} | (
        {"unlabelled": None} if unlabelled else {}
    )
    if names := _each(methods):
        given |= {"method": names[0], "methods": names, "baselines": []}
    usual = {"sweep.shots": start.sweep.shots or PAPERS_SHOTS}
    settings = make_settings(start.model_dump(exclude_unset=True), usual, assigned, given)
    require_methods(*settings.all_methods)
    if not settings.sweep.shots:
        raise TraitshotError("sweep.shots is empty. Give the shot counts as --shots.")
    if in_workspace:
        logger.info(f"The settings start from {PARAMS}.")

    import pandas as pd

    from traitshot.data.index import index_data
    from traitshot.evaluation.benchmark import Trial, run_grid
    from traitshot.report.benchmark import require_results_folder, write_results

    require_results_folder(output, force)
    trials = [Trial(path, index_data(path, settings).images, settings, unlabelled) for path in data or [settings.data]]
    print(write_results(pd.DataFrame(run_grid(trials)), settings, output), end="")


def _each(values: str | None) -> list[str]:
    return [value.strip() for value in values.split(",")] if values else []
