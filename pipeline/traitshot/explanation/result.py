"""An explanation as text, as JSON and as a picture."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from traitshot.core.text import printable
from traitshot.explanation.terms import MOST_FOR, Terms, strongest

MOST_FINDS = 10


class Explanation(Terms):
    """Why a photo got its answer. Print it, `save` it as a picture, or read its fields."""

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


def _largest(table: pd.DataFrame, title: Callable[[Any], str], plural: str) -> Iterator[str]:
    shown = strongest(table)
    yield from (f"  {row.share:+6.2f}  {title(row)}" for row in shown.itertuples())
    if len(rest := table.drop(shown.index)):
        yield f"  {rest['share'].sum():+6.2f}  all other {plural} ({len(rest)})"
