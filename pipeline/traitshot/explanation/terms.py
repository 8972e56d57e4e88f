"""The terms of one decision, as data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from traitshot.model.prediction import UNKNOWN

MOST_FOR, MOST_AGAINST = 4, 2
NEGLIGIBLE = 0.005  # in log-odds


@dataclass
class Terms:
    """Every `share` and part is in log-odds of the best class over the runner-up.

    pixels: the backbone's view. `aspect` is the height over the width of what it shows.
    classes: the best ones' `label`, `name` and `confidence`.
    parts: the terms that the head adds, and what calibration takes off. Their sum is the lead.
    traits: each trait's class (`label`), `text` and `share`. A trait of the runner-up has a positive share when
        the photo lacks it. If the head adds no traits up, there are only the best class's, with a `lead` in cosine.
    neighbours: the support photos' `label`, `file`, `picture`, `similarity` and `share`. If the head adds no photos
        up, there are only the best class's, with no `share`.
    decision_map: for each cell of a grid over `pixels`, how far the best class's score falls when it is hidden.
    trait_maps: the same for the share of that class's strongest traits, by their text.
    token_maps: for BCT-CLIP, each property token's attention over the patches.
    several: a multi-label model's whole answer, in labels and in names. The first of `classes` is then the one that
        is explained, and its absence takes the runner-up's place.
    finds: if the model locates details, each one's `label`, `confidence` and box. `drawn` is the photo with them.
    """

    pixels: np.ndarray
    aspect: float
    classes: pd.DataFrame
    familiarity: float
    unknown_below: float | None
    rejects_unknown: bool
    parts: dict[str, float]
    traits: pd.DataFrame
    neighbours: pd.DataFrame
    decision_map: np.ndarray
    trait_maps: dict[str, np.ndarray]
    token_maps: list[np.ndarray]
    several: tuple[str, str] | None = None
    finds: pd.DataFrame | None = None
    drawn: np.ndarray | None = None

    @property
    def unfamiliar(self) -> bool:
        return self.unknown_below is not None and self.familiarity < self.unknown_below

    @property
    def unknown(self) -> bool:
        """Whether the answer is "none of these"."""
        return self.rejects_unknown and self.unfamiliar

    @property
    def answer(self) -> str:
        if self.several:
            return self.several[1]
        return UNKNOWN if self.unknown else str(self.classes["name"][0])

    @property
    def doubt(self) -> str:
        """A sentence if the photo is of no known class, or else ""."""
        if not self.unfamiliar:
            return ""
        cause = f"It is unlike every class: its familiarity is {self.familiarity:.2f}, under {self.unknown_below:.2f}."
        return cause if self.unknown else f'{cause} Rejecting unknown photos would give "{UNKNOWN}".'

    @property
    def shown_parts(self) -> list[tuple[str, float]]:
        """Without those that would print as zero, unless all would."""
        parts = list(self.parts.items())
        return [(name, share) for name, share in parts if abs(share) >= NEGLIGIBLE] or parts


def strongest(table: pd.DataFrame, most_for: int = MOST_FOR, most_against: int = MOST_AGAINST) -> pd.DataFrame:
    """The rows that count most for the answer and against it, from a table in the order of its shares."""
    shares = table["share"]
    return pd.concat([table[shares > NEGLIGIBLE].head(most_for), table[shares < -NEGLIGIBLE].tail(most_against)])
