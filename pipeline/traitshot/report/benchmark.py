"""A benchmark's results as a tidy table, a Markdown summary and a plot (BCT-CLIP Fig. 5 and 6)."""

import math
import re
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from traitshot.core.files import replacing
from traitshot.data.tables import write_table

PANELS_A_ROW = 3


def write_results(runs: pd.DataFrame, folder: Path) -> str:
    """Write `results.csv`, `summary.md` and `accuracy.png`, and return the summary."""
    write_table(runs, folder / "results.csv")
    panels = accuracy_by_shots(runs)
    summary = markdown(panels, runs["seed"].nunique())
    with replacing(folder / "summary.md") as scratch:
        scratch.write_text(summary, encoding="utf-8")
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
        name: own.groupby(["method", "shots"], sort=False)["accuracy"].agg(["mean", "std"]).reset_index()
        for name, own in parts.items()
    }


def markdown(panels: dict[str, pd.DataFrame], seeds: int) -> str:
    spread = f"mean ± standard deviation over {seeds} seeds" if seeds > 1 else "one seed"
    lines = [f"Accuracy in percent, {spread}. The best of each column is in bold."]
    for name, table in panels.items():
        cells = table["mean"].map("{:.1f}".format) + (table["std"].map(" ± {:.1f}".format) if seeds > 1 else "")
        cells = cells.mask(table["mean"] == table.groupby("shots")["mean"].transform("max"), "**" + cells + "**")
        shots = table["shots"].unique()
        lines += ["", "## " + re.sub(r"([\\`*_\[\]<>#|&])", r"\\\1", name), ""]
        lines += [_row("method", *(f"{count}-shot" for count in shots)), _row("---", *["---:"] * len(shots))]
        lines += [_row(f"`{method}`", *own) for method, own in cells.groupby(table["method"], sort=False)]
    return "\n".join(lines) + "\n"


def plot(panels: dict[str, pd.DataFrame]) -> Figure:
    columns = min(PANELS_A_ROW, len(panels))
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
        axes.set(xlabel="photos a class", ylabel="accuracy (%)")
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _row(*cells: str) -> str:
    return "| " + " | ".join(cells) + " |"
