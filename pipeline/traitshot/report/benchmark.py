"""A benchmark's results as a tidy table, a Markdown summary and a plot (BCT-CLIP Fig. 5 and 6)."""

import json
import math
import re
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from matplotlib.figure import Figure

from traitshot.config.reading import dotted
from traitshot.config.settings import Settings
from traitshot.core.files import replacing, write_file
from traitshot.core.outputs import require_output
from traitshot.data.tables import write_table

PANELS_PER_ROW = 3
RUN = ["data", "method", "shots", "seed"]
OPENING = "Accuracy in percent"
IN_THE_TABLE = {"method", "methods", "baselines", "sweep"}
NOT_OF_A_BENCHMARK = {"data", "shots", "seed"}


def require_results_folder(folder: Path, force: bool) -> None:
    """Refuse a folder in which one of the results' names belongs to some other file."""

    def starts(name: str, opening: str) -> bool:
        return (folder / name).read_text(encoding="utf-8").startswith(opening)

    for name in ("results.csv", "unlabelled.csv"):
        require_output(folder / name, [".csv"], lambda file: starts(file.name, ",".join(RUN)), force=force)
    for name in ("summary.md", "summary.parquet", "settings.yaml", "accuracy.png"):
        require_output(folder / name, [Path(name).suffix], lambda _: starts("summary.md", OPENING), force=force)


def write_results(runs: pd.DataFrame, settings: Settings, folder: Path) -> str:
    """Write every run, their means and spreads, the plot and the settings, and return the summary.

    Runs with unlabelled photos are not few-shot results, so they go to `unlabelled.csv` and a section of their own.
    """
    pooled, runs = runs[runs["unlabelled"] > 0], runs[runs["unlabelled"] == 0].drop(columns="unlabelled")
    write_table(runs, folder / "results.csv")
    panels = accuracy_by_shots(runs)
    summary = markdown(panels, runs["seed"].nunique())
    if pooled.empty:
        (folder / "unlabelled.csv").unlink(missing_ok=True)
    else:
        pooled = pooled.merge(runs[[*RUN, "accuracy"]].rename(columns={"accuracy": "without_pool"}))
        write_table(pooled, folder / "unlabelled.csv")
        summary += pooled_markdown(pooled)
    values = settings.model_dump(mode="json", exclude=NOT_OF_A_BENCHMARK) | {"llm": settings.recorded()["llm"]}
    summary += settings_markdown(values)
    write_file(folder / "summary.md", summary)  # first, because it shows that the other files are a benchmark's
    write_file(folder / "settings.yaml", yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
    write_table(pd.concat(panels, names=["data"]).reset_index("data"), folder / "summary.parquet")
    with replacing(folder / "accuracy.png") as scratch:
        plot(panels).savefig(scratch, dpi=120)
    return summary


def accuracy_by_shots(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each data set, and for their mean, the `mean` and `std` over seeds by method and shots."""
    parts = {str(name): own for name, own in runs.groupby("data", sort=False)}
    if len(parts) > 1:
        means = runs.groupby(["method", "shots", "seed"], sort=False, as_index=False)[["accuracy"]].mean()
        parts[f"Mean of {len(parts)} data sets"] = means
    return {
        name: own.groupby(["method", "shots"], sort=False)["accuracy"]
        .agg(mean="mean", std="std", seeds="size")
        .reset_index()
        for name, own in parts.items()
    }


def markdown(panels: dict[str, pd.DataFrame], seeds: int) -> str:
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    lines = [f"{OPENING}, {spread}. The best of each column is in bold."]
    for name, table in panels.items():
        cells = table["mean"].map("{:.1f}".format) + (table["std"].map(" ± {:.1f}".format) if seeds > 1 else "")
        cells = cells.mask(table["mean"] == table.groupby("shots")["mean"].transform("max"), "**" + cells + "**")
        shots = table["shots"].unique()
        lines += ["", f"## {_escaped(name)}", ""]
        lines += [_row("method", *(f"{count}-shot" for count in shots)), _row("---", *["---:"] * len(shots))]
        lines += [_row(f"`{method}`", *own) for method, own in cells.groupby(table["method"], sort=False)]
    return "\n".join(lines) + "\n"


def pooled_markdown(pooled: pd.DataFrame) -> str:
    means = pooled.groupby(RUN[:3], sort=False)[["unlabelled", "without_pool", "accuracy"]].mean().reset_index()
    lines = ["", "## With unlabelled photos", "", "Means over the seeds. No test photo is among the unlabelled.", ""]
    lines += [_row("data", "method", "shots", "unlabelled photos", "without them", "with them")]
    lines += [_row("---", "---", *["---:"] * 4)]
    lines += [
        _row(_escaped(data), f"`{method}`", str(shots), f"{size:.0f}", f"{before:.1f}", f"{after:.1f}")
        for data, method, shots, size, before, after in means.itertuples(index=False)
    ]
    return "\n".join(lines) + "\n"


def settings_markdown(values: dict[str, Any]) -> str:
    """The encoders, and whatever is not at its default."""
    defaults = dict(dotted(Settings().model_dump(mode="json", exclude={"backbone", "extra_encoders"})))
    lines = [
        f"    {key}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in dotted(values)
        if (key not in defaults or defaults[key] != value) and key.partition(".")[0] not in IN_THE_TABLE
    ]
    return "\n".join(["", "## Settings", "", *lines, "", "The others have their defaults. See settings.yaml.", ""])


def plot(panels: dict[str, pd.DataFrame]) -> Figure:
    columns = min(PANELS_PER_ROW, len(panels))
    rows = math.ceil(len(panels) / columns)
    figure = Figure((4.2 * columns + 2.2, 3.6 * rows), layout="constrained")
    for number, (name, table) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        for method, own in table.groupby("method", sort=False):
            (line,) = axes.plot(
                own["shots"], own["mean"], "o-", label=method, lw=2.5 if method == "fusion" else 1.2, ms=4
            )
            low, high = own["mean"] - own["std"], own["mean"] + own["std"]
            axes.fill_between(own["shots"], low, high, color=line.get_color(), alpha=0.1, lw=0)
        axes.set_title(name, parse_math=False)
        axes.set_xscale("log", base=2)
        axes.set_xticks(shots := table["shots"].unique(), map(str, shots))
        axes.set(xlabel="photos per class", ylabel="accuracy (%)")
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _escaped(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>#|&])", r"\\\1", text)


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
