"""Fit your own methods."""

from stages.lineup import methods_of
from stages.stage import leave_unused, run
from traitshot.config.settings import Settings


def fit_own(settings: Settings) -> None:
    if not (methods := methods_of("fit_own", settings)):
        return leave_unused("own")
    from stages.fitting import fit_heads

    return fit_heads(methods, settings)


if __name__ == "__main__":
    run(fit_own)
