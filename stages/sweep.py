"""Compare the listed methods over `sweep.shots` and `sweep.seeds`, for a table and a curve as the papers have them."""

import pandas as pd

from stages.stage import ARTIFACTS, read, run, write_plot
from traitshot.config.settings import Settings

FOLDER = ARTIFACTS / "sweep"


def sweep(settings: Settings) -> None:
    FOLDER.mkdir(exist_ok=True)
    if not settings.sweep.shots:
        return write_plot("sweep/curve", pd.DataFrame())
    from traitshot.evaluation.benchmark import Trial, run_grid
    from traitshot.report.benchmark import write_results

    trial = Trial(settings.data, read("images"), settings, descriptions=read("descriptions"))
    print(write_results(pd.DataFrame(run_grid([trial])), settings, FOLDER), end="")
    return write_plot("sweep/curve", read("sweep/summary"))


if __name__ == "__main__":
    run(sweep)
