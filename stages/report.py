"""Write the report."""

import json

import pandas as pd

from stages.stage import ARTIFACTS, read, run
from traitshot.config.settings import Settings
from traitshot.core.console import logger
from traitshot.data.reader import DataReader
from traitshot.report.page import report_page

CURVES = {"Multi-Property Generator": "mpg_loss.json", "Caches": "cache_loss.json"}


def report(settings: Settings) -> None:
    metrics = json.loads((ARTIFACTS / "metrics.json").read_bytes())
    curves = {title: pd.read_json(ARTIFACTS / file) for title, file in CURVES.items()}
    page = report_page(read, metrics, curves, settings, DataReader(settings.data))
    (ARTIFACTS / "report.html").write_text(page, encoding="utf-8")
    for method, own in metrics.items():
        logger.info(f"{own['accuracy']:6.1f}% ± {own['ci95']:.1f}  {method}")


if __name__ == "__main__":
    run(report)
