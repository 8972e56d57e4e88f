"""Calibrate the chosen method and save it as a classifier. Given unlabelled photos, first fit it again with them."""

import pandas as pd

from stages.lineup import head_file
from stages.stage import ARTIFACTS, as_measured, leave_unused, only_good, read, run, write
from stages.task import read_pool, read_task
from traitshot.config.settings import Settings
from traitshot.core.errors import TraitshotError
from traitshot.data.reader import DataReader
from traitshot.data.thumbnails import thumbnails
from traitshot.evaluation.suspects import suspects
from traitshot.methods.head_files import read_head
from traitshot.model.details import with_details
from traitshot.model.fitting import finish_model, fit_head, with_relatives
from traitshot.model.piles import as_pile
from traitshot.model.pool import pool_table
from traitshot.model.unusual import unusual_model
from traitshot.patches.learning import read_learned


def save_model(settings: Settings) -> None:
    method, photos, files = settings.method, read("support"), DataReader(settings.data)
    learned = read_learned(ARTIFACTS / "patches.safetensors")
    if learned and only_good():
        if settings.unlabelled:
            raise TraitshotError("A model of one class learns nothing from unlabelled photos. Leave them out.")
        unusual_model(learned, photos, files, as_measured(settings)).save(ARTIFACTS / "model")
        return leave_unused("pool.parquet", "suspects.parquet")
    pool, features = read_pool() if settings.unlabelled else (photos[:0], None)
    task = with_relatives(read_task([method], as_measured(settings), features), photos, pool)
    head = fit_head(method, task) if settings.unlabelled else read_head(head_file(method), method)
    write("pool", pool_table(head, pool, read("classes")["label"]) if settings.unlabelled else pd.DataFrame())
    model = finish_model(head, task, photos, as_pile(features, photos, settings), pool["picture"])
    with_details(model, task, photos, learned).save(ARTIFACTS / "model")
    thumbnails(photos, files)  # for explanations
    return write("suspects", pd.DataFrame() if settings.multi_label else suspects(task.support, photos))


if __name__ == "__main__":
    run(save_model)
