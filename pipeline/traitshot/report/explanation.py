"""An explanation as data and as text."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd


@dataclass
class Explanation:
    """The decision is `classes`, `parts`, `decision_map` and `token_maps`. The rest is only evidence.

    classes: the best ones' `label`, `name` and `confidence`.
    parts: the winner's lead over the runner-up in log-odds, split into the terms that the head adds.
    decision_map: for each cell of a grid over `pixels`, how far that lead falls when the cell is hidden.
    token_maps: for BCT-CLIP, each property token's attention over the patches.
    neighbours: the nearest support photos' `label`, `file`, `picture` and `similarity`.
    traits: the winner's traits that the photo has more of than the runner-up's photos, by a `lead` in cosine.
    trait_maps: for each of those, how far the photo's cosine with it falls when a cell is hidden.
    """

    pixels: np.ndarray
    classes: pd.DataFrame
    parts: dict[str, float]
    decision_map: np.ndarray
    token_maps: list[np.ndarray]
    neighbours: pd.DataFrame
    traits: pd.DataFrame
    trait_maps: list[np.ndarray]

    def __str__(self) -> str:
        winner, runner_up = self.classes["name"][:2]
        lines = [
            "The decision",
            *(f"  {row.confidence:6.1%}  {row.label}" for row in self.classes.itertuples()),
            f"  Log-odds of {winner!r} over {runner_up!r}:",
            *(f"  {lead:+6.1f}  {part}" for part, lead in self.parts.items()),
            "Evidence, which the decision does not read",
            "  Nearest support photos (cosine):",
            *(f"  {row.similarity:6.2f}  {row.label}: {row.file}" for row in self.neighbours.itertuples()),
            f"  Traits that favour {winner!r} (lead in cosine):" if len(self.traits) else "  No trait favours it.",
            *(f"  {row.lead:+6.3f}  {row.text}" for row in self.traits.itertuples()),
        ]
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw it as a PNG file."""
        from traitshot.report.explanation_figure import save_figure

        save_figure(self, Path(path).expanduser())
