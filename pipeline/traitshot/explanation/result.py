"""An explanation as data, as text and as JSON."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from traitshot.core.text import printable
from traitshot.model.prediction import UNKNOWN

MOST_FOR, MOST_AGAINST, MOST_FINDS = 4, 2, 10
NEGLIGIBLE = 0.005  # in log-odds


@dataclass
class Explanation:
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
        cause = f"It is unlike every class: its familiarity is {self.familiarity:.1f}, under {self.unknown_below:.1f}."
        return cause if self.unknown else f'{cause} Rejecting unknown photos would give "{UNKNOWN}".'

    @property
    def shown_parts(self) -> list[tuple[str, float]]:
        """Without those that would print as zero, unless all would."""
        parts = list(self.parts.items())
        return [(name, share) for name, share in parts if abs(share) >= NEGLIGIBLE] or parts

    def __str__(self) -> str:
        winner, runner_up = self.classes["name"][:2]
        rival = "its absence" if self.several else repr(runner_up)
        lines = [f"The answer: {self.answer}"]
        lines += [f"  {row.confidence:6.1%}  {row.label}" for row in self.classes.itertuples()]
        if not self.several and self.classes["confidence"][0] < self.classes["confidence"][1]:
            lines.append(f"{winner!r} is the answer because it reaches the threshold of its operating point.")
        lines += [self.doubt] if self.unfamiliar else []
        lines += ["", f"Log-odds of {winner!r} over {rival}: {sum(self.parts.values()):+.2f}"]
        lines += [f"  {share:+6.2f}  {part}" for part, share in self.shown_parts]
        if self.finds is not None:
            lines += [
                "",
                "Details found, in pixels of the upright photo" if len(self.finds) else "No detail was found.",
            ]
            for row in self.finds.head(MOST_FINDS).itertuples():
                lines.append(f"  {row.confidence:6.1%}  {row.label} from ({row.x0}, {row.y0}) to ({row.x1}, {row.y1})")
            lines += [f"  and {len(self.finds) - MOST_FINDS} more"] * (len(self.finds) > MOST_FINDS)
        if "share" in self.traits and len(self.traits):
            lines += ["", "Each trait's share", *_largest(self.traits, self._finding, "traits")]
        elif len(likely := self.traits.head(MOST_FOR)):
            lines += ["", f"Traits of {winner!r} that fit the photo, by cosine. This model gives traits no shares."]
            lines += [f"  {row.lead:+6.3f}  {row.text}" for row in likely.itertuples()]
        if "share" in self.neighbours and len(self.neighbours):
            lines += ["", "Each support photo's share"]
            lines += _largest(self.neighbours, lambda row: f"{row.label}: {row.file}", "photos")
        elif len(nearest := self.neighbours.head(MOST_FOR)):
            lines += ["", f"The nearest photos of {winner!r}, by cosine. This model gives photos no shares."]
            lines += [f"  {row.similarity:6.2f}  {row.file}" for row in nearest.itertuples()]
        return printable("\n".join(lines))

    def _finding(self, trait: Any) -> str:
        found = (trait.label == self.classes["label"][0]) == (trait.share > 0)
        return f"{'seen' if found else 'not seen':8}  {trait.text} ({trait.label})"

    def to_dict(self) -> dict[str, Any]:
        """Everything but the pixels, as JSON values."""
        return {
            "label": self.several[0] if self.several else None if self.unknown else self.classes["label"].tolist()[0],
            "name": self.answer,
            "unknown": self.unknown,
            "familiarity": self.familiarity,
            "unknown_below": self.unknown_below,
            "classes": self.classes.to_dict("records"),
            "log_odds": sum(self.parts.values()),
            "parts": self.parts,
            "traits": self.traits.to_dict("records"),
            "photos": self.neighbours.to_dict("records"),
            "finds": [] if self.finds is None else self.finds.to_dict("records"),
            "decision_map": self.decision_map.astype(float).round(3).tolist(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw it as a PNG file."""
        from traitshot.explanation.figure import save_figure

        save_figure(self, Path(path).expanduser())


def strongest(table: pd.DataFrame, most_for: int = MOST_FOR, most_against: int = MOST_AGAINST) -> pd.DataFrame:
    """The rows that count most for the answer and against it, from a table in the order of its shares."""
    shares = table["share"]
    return pd.concat([table[shares > NEGLIGIBLE].head(most_for), table[shares < -NEGLIGIBLE].tail(most_against)])


def _largest(table: pd.DataFrame, title: Callable[[Any], str], plural: str) -> Iterator[str]:
    shown = strongest(table)
    yield from (f"  {row.share:+6.2f}  {title(row)}" for row in shown.itertuples())
    if len(rest := table.drop(shown.index)):
        yield f"  {rest['share'].sum():+6.2f}  all other {plural} ({len(rest)})"
