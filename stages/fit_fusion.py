"""Fit the fusion head."""

from stages.lineup import methods_of
from stages.stage import leave_unused, run
from traitshot.config.settings import Settings


def fit_fusion(settings: Settings) -> None:
    if not (methods := methods_of("fit_fusion", settings)):
        return leave_unused("fusion.safetensors")
    from stages.fitting import fit_heads

    return fit_heads(methods, settings)


if __name__ == "__main__":
    run(fit_fusion)
