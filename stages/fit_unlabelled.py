"""Fit the chosen method again, on the support set and the unlabelled photos together."""

from stages.stage import ARTIFACTS, leave_unused, read, run, write
from traitshot.config.settings import Settings


def fit_unlabelled(settings: Settings) -> None:
    if not settings.unlabelled:
        return leave_unused("pooled.safetensors", "pool.parquet")
    from stages.fitting import read_pool, read_task
    from traitshot.methods.head_files import write_head
    from traitshot.model.fitting import fit_head
    from traitshot.model.pool import pool_table

    photos, features = read_pool()
    head = fit_head(settings.method, read_task([settings.method], settings, features))
    write_head(head, ARTIFACTS / "pooled.safetensors")
    return write("pool", pool_table(head, photos, read("classes")["label"]))


if __name__ == "__main__":
    run(fit_unlabelled)
