"""The report's figures, each as SVG."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from traitshot.report.drawing import ACCENT, INK, styled, wrapped

CLASSES_IN_MATRIX = 24
LABELS_ON_MAP = 30


def confusion_matrix(predictions: pd.DataFrame) -> tuple[bytes, int]:
    """The figure, and how many classes it shows. Past the limit, those in the commonest mistakes are kept."""
    pairs = predictions.groupby(["label", "predicted"]).size().sort_values(ascending=False, kind="stable")
    by_need = [label for pair in sorted(pairs.index, key=lambda pair: pair[0] == pair[1]) for label in pair]
    labels = sorted(list(dict.fromkeys(by_need))[:CLASSES_IN_MATRIX])
    counts = np.array([[pairs.get((actual, chosen), 0) for chosen in labels] for actual in labels])
    shares = counts / predictions["label"].value_counts().reindex(labels, fill_value=1).to_numpy()[:, None]
    with styled():
        side = 2.6 + 0.27 * len(labels)
        axes = Figure((side, side)).add_subplot()
        axes.pcolormesh(shares**0.5, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
        for row, column in np.argwhere(counts):
            colour = "white" if shares[row, column] > 0.4 else INK
            axes.text(column + 0.5, row + 0.5, counts[row, column], ha="center", va="center", color=colour, size=7)
        ticks, names = np.arange(len(labels)) + 0.5, [wrapped(label, 22) for label in labels]
        axes.set_xticks(ticks, names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(ticks, names)
        axes.set(xlabel="predicted", ylabel="actual", aspect="equal", ylim=(len(labels), 0))
        return _svg(axes.figure), len(labels)


def cluster_map(points: pd.DataFrame) -> bytes:
    """points: `cluster`, `text`, `x` and `y`, each cluster's most central first. Labels never overlap."""
    with styled():
        axes = Figure((10, 6)).add_subplot()
        places = (points[["x", "y"]] - points[["x", "y"]].min()) / np.ptp(points[["x", "y"]].to_numpy(), 0).clip(1e-9)
        axes.scatter(places["x"], places["y"], 18, colormaps["tab20"](points["cluster"] * 7 % 20), linewidths=0)
        middles, labelled = places.groupby(points["cluster"]).median(), list[tuple[float, float]]()
        for cluster, text in points.groupby("cluster")["text"].first().items():
            x, y = middles.loc[cluster]
            if len(labelled) < LABELS_ON_MAP and all(abs(x - a) > 0.22 or abs(y - b) > 0.05 for a, b in labelled):
                labelled.append((x, y))
                frame = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": "none", "alpha": 0.8}
                axes.text(x, y, wrapped(f"{cluster}: {text}", 34), ha="center", va="center", size=8, bbox=frame)
        axes.set_axis_off()
        return _svg(axes.figure)


def training_curves(curves: Mapping[str, pd.DataFrame]) -> bytes:
    with styled():
        figure = Figure((8, 2.6))
        for axes, (title, curve) in zip(figure.subplots(1, len(curves)), curves.items(), strict=True):
            axes.plot(curve["epoch"], curve["loss"], ".-", color=ACCENT)
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.set(title=title, xlabel="epoch", ylabel="loss")
        return _svg(figure)


def _svg(figure: object) -> bytes:
    assert isinstance(figure, Figure)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
