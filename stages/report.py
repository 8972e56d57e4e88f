"""Write the report, and print each method's accuracy."""

import pandas as pd

from stages.stage import ARTIFACTS, read, read_json, run
from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.data.reader import DataReader
from traitshot.evaluation.saved_model import Evaluation
from traitshot.model.model import Model
from traitshot.report.page import Extras, report_page
from traitshot.report.summary import evaluation_summary

TABLES: tuple[str, ...] = ("support", "suspects", "skipped", "descriptions", "entities", "properties")
TABLES += ("clusters", "cluster_scores", "cluster_map", "finds")
CURVES = {"Multi-Property Generator": "mpg_loss", "Caches": "cache_loss"}


def report(settings: Settings) -> None:
    metrics, predictions, pooled = read_json("metrics"), read("predictions"), read("unlabelled")
    extras = Extras(
        answers=predictions[list(metrics)],
        unlabelled=None if pooled.empty else pooled,
        curves={title: pd.DataFrame(rows) for title, name in CURVES.items() if (rows := read_json(name))},
        settings=settings,
        **{name: table for name in TABLES if len((table := read(name)).columns)},
    )
    evaluation = Evaluation.of(read("queries").assign(**predictions[["label", "predicted", "confidence"]]))
    model, title = Model.load(ARTIFACTS / "model"), settings.data.name
    if alone := model.multi_label or model.knows_only_good:
        evaluation.metrics.update(metrics[settings.method])
    page = report_page(model, evaluation, DataReader(settings.data), title, extras)
    (ARTIFACTS / "report.html").write_text(page, encoding="utf-8")
    if alone:
        return logger.info(f"Wrote {ARTIFACTS / 'report.html'}.\n{evaluation_summary(evaluation, wrong=False)}")
    logger.info(f"Wrote {ARTIFACTS / 'report.html'}. Accuracy on {len(predictions)} test photos:")
    for method, own in metrics.items():
        logger.info(f"{own['accuracy']:6.1f}% ± {own['ci95']:.1f}  {method}")
    if note := model.manifest.patches_note:
        logger.info(f"{note} Only {settings.method} read them.")
    for row in pooled.to_dict("records"):
        logger.info(f"\nWith {row['pool']} unlabelled photos too:")
        logger.info(f"{row['accuracy']:6.1f}% ± {row['ci95']:.1f}  {row['method']}")
    return None


if __name__ == "__main__":
    run(report)
