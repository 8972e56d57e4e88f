"""The answers of a model that looks at small details. They are slow, so the photos in view come first."""

from heapq import nsmallest
from typing import Any

from traitshot.encoders.runtime import Runtime
from traitshot.model.locating import finds_table, scans, scores_of
from traitshot.model.model import Model
from traitshot.report.review import boxes_by_path, labels_in
from traitshot.teaching.pile import Pile

AT_A_TIME = 2


class Finder:
    """`answers` only grows. A photo's later answer replaces its earlier one."""

    def __init__(self, pile: Pile, runtime: Runtime) -> None:
        self.pile, self.runtime = pile, runtime
        self.in_view: list[int] = []
        self.answers: list[dict[str, Any]] = []
        self.answered_by: dict[int, tuple[int, int]] = {}

    def answer_some(self, model: Model, version: tuple[int, int]) -> bool:
        """Whether a photo lacked this model's answer. After those in view come those with the oldest answers.

        Only the features of those in view are worth the store's room.
        """
        due = {row: by for row in range(self.pile.encoded) if (by := self.answered_by.get(row, (0, 0))) != version}
        wanted = [row for row in self.in_view if row in due]
        rows = wanted[:AT_A_TIME] or nsmallest(AT_A_TIME, due, key=due.__getitem__)
        if not rows:
            return False
        self.answered_by |= dict.fromkeys(rows, version)
        paths = [self.pile.photos[row].path for row in rows]
        found = list(scans(model, paths, self.pile.read, self.runtime, keep=bool(wanted)))
        features = self.pile.features_of(paths) | scores_of(found)
        boxes = boxes_by_path(finds_table(model, paths, found))
        for row, path, answer, sure in zip(rows, paths, *model.answers(model.predict_proba(features)[0]), strict=True):
            own = {"guess": labels_in(answer, model), "percent": round(100 * sure), "finds": boxes.get(path, [])}
            self.answers.append({"place": row} | own)
        return True
