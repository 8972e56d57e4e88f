"""The report's figures, each as SVG."""

import io

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from traitshot.report.drawing import ACCENT, styled, wrapped

LABELS_ON_MAP = 30
LABEL_INCHES = np.array([1.3, 0.2])


def cluster_map(points: pd.DataFrame, inches: tuple[float, float]) -> bytes:
    """points: `cluster`, its `name`, `x` and `y`. Labels never overlap."""
    with styled():
        axes = Figure(inches).add_subplot()
        wide, high = LABEL_INCHES / inches
        places = (points[["x", "y"]] - points[["x", "y"]].min()) / np.ptp(points[["x", "y"]].to_numpy(), 0).clip(1e-9)
        axes.scatter(places["x"], places["y"], 18, colormaps["tab20"](points["cluster"] * 7 % 20), linewidths=0)
        middles, labelled = places.groupby(points["cluster"]).median(), list[tuple[float, float]]()
        for cluster, text in points.groupby("cluster")["name"].first().items():
            x, y = middles.loc[cluster]
            x = np.clip(x, wide / 2, 1 - wide / 2)
            if len(labelled) < LABELS_ON_MAP and all(abs(x - a) > wide or abs(y - b) > high for a, b in labelled):
                labelled.append((x, y))
                frame = {"boxstyle": "round,pad=0.2", "fc": "white", "ec": "none", "alpha": 0.8}
                axes.text(x, y, wrapped(f"{cluster}: {text}", 34), ha="center", va="center", size=8, bbox=frame)
        axes.set_axis_off()
        return _svg(axes.figure)


def training_curve(title: str, curve: pd.DataFrame) -> bytes:
    with styled():
        axes = Figure((4, 2.6)).add_subplot()
        axes.plot(curve["epoch"], curve["loss"], ".-", color=ACCENT)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(title=title, xlabel="epoch", ylabel="loss")
        return _svg(axes.figure)


def _svg(figure: object) -> bytes:
    assert isinstance(figure, Figure)
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue()
