"""Fit the baselines, and any other shipped method that has no stage of its own."""

from stages.lineup import methods_of
from stages.stage import leave_unused, run
from traitshot.config.settings import Settings


def fit_baselines(settings: Settings) -> None:
    if not (methods := methods_of("fit_baselines", settings)):
        return leave_unused("baselines")
    from stages.fitting import fit_heads

    return fit_heads(methods, settings)


if __name__ == "__main__":
    run(fit_baselines)
