"""Fit the listed methods of one group, which the command names: `fusion`, `baselines` or `own`."""

import sys

from stages.lineup import group_of, head_file, heads_of
from stages.stage import leave_unused, only_good, run
from traitshot.config.settings import Settings


def fit(settings: Settings) -> None:
    group = sys.argv[1]
    if only_good() or not (methods := [name for name in settings.all_methods if group_of(name) == group]):
        return leave_unused(heads_of(group))
    from stages.task import read_task
    from traitshot.methods.head_files import write_head
    from traitshot.model.fitting import fit_head

    task = read_task(methods, settings)
    for method in methods:
        head_file(method).parent.mkdir(exist_ok=True)
        write_head(fit_head(method, task), head_file(method))
    return None


if __name__ == "__main__":
    run(fit)
