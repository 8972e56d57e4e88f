"""Calibrate the chosen method and save it as a classifier. Given unlabelled photos, first fit it again with them."""

import pandas as pd

from stages.lineup import head_file
from stages.stage import ARTIFACTS, as_measured, read, run, write
from stages.task import read_pool, read_task
from traitshot.config.settings import Settings
from traitshot.data.reader import DataReader
from traitshot.data.thumbnails import thumbnails
from traitshot.evaluation.suspects import suspects
from traitshot.methods.head_files import read_head
from traitshot.model.details import with_details
from traitshot.model.fitting import finish_model, fit_head, with_relatives
from traitshot.model.pool import pool_table
from traitshot.patches.learning import read_learned


def save_model(settings: Settings) -> None:
    method, photos = settings.method, read("support")
    pool, features = read_pool() if settings.unlabelled else (photos[:0], None)
    task = with_relatives(read_task([method], as_measured(settings), features), photos, pool)
    head = fit_head(method, task) if settings.unlabelled else read_head(head_file(method), method)
    write("pool", pool_table(head, pool, read("classes")["label"]) if settings.unlabelled else pd.DataFrame())
    model = finish_model(head, task, photos, pooled=pool["picture"])
    with_details(model, task, photos, read_learned(ARTIFACTS / "patches.safetensors")).save(ARTIFACTS / "model")
    write("suspects", pd.DataFrame() if settings.multi_label else suspects(task.support, photos))
    thumbnails(photos, DataReader(settings.data))  # for explanations


if __name__ == "__main__":
    run(save_model)
