"""What a cell of labels says: nothing, one label, several, or Label Studio's answers with their marks."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from string import punctuation

from traitshot.core.errors import TraitshotError
from traitshot.core.parsing import parse_json
from traitshot.data.layouts.entry import NO_CLASS, Box
from traitshot.data.layouts.table.label_studio import answers_in
from traitshot.data.names import is_no_label, label_of

DASHES = re.compile("[-\N{EN DASH}\N{EM DASH}]+")
# What people, spreadsheets and pandas write for "no label yet". `NA` and `None` may be classes.
PLACEHOLDER = re.compile(rf"\?+|{DASHES.pattern}|TBD|#?N/A|n/a|#[A-Z/0]+[!?]|nan|NaN|<NA>")
GRADE = re.compile(r"\d?\++|\+\d")  # of a lab test
ALWAYS_BETWEEN = r"\s*[;|]\s*"
MAYBE_BETWEEN = (r"\s*[,;|]\s*", r"\s*[+&/]\s*", r"\s+")  # one label may have these too

Answer = tuple[str, Box | None]


def answers_of(cells: Collection[str], multi_label: bool) -> dict[str, list[Answer]]:
    """The labels in each of a column's distinct cells. Those in a list such as `["a b"]` are taken as they stand."""
    answers: dict[str, list[Answer]] = {cell: [] for cell in cells}
    texts = _without_placeholders({cell for cell in cells if cell and not is_no_label(cell)})
    for cell in [cell for cell in texts if cell.startswith(("[", '{"'))]:
        with suppress(ValueError, TypeError, KeyError):
            found = answers_in(parse_json(cell.replace("'", '"') if cell.startswith("['") else cell))
            answers[cell] = [(label_of(label), box) for label, box in found] or [(NO_CLASS, None)] * multi_label
            texts.remove(cell)
    between = _separator(texts, multi_label)
    for cell in texts:
        parts = [part for part in re.split(between, cell) if part] or [cell]
        answers[cell] = [(label_of(part), None) for part in parts]
    return answers


def unreadable_labels(place: object) -> TraitshotError:
    return TraitshotError(
        f"{place} seems to label the photos, in a form that cannot be read. "
        "Write the labels into a table of path and label, or leave them out with --exclude."
    )


def _without_placeholders(cells: set[str]) -> set[str]:
    """A dash is a class beside `+` or `2+`, and so is `?` where the classes are punctuation marks."""
    labels = {cell for cell in cells if not PLACEHOLDER.fullmatch(cell)}
    if len(labels.intersection(punctuation)) > 1:
        labels |= cells.intersection(punctuation)
    if any(map(GRADE.fullmatch, labels)):
        labels |= set(filter(DASHES.fullmatch, cells))
    return labels


def _separator(cells: set[str], multi_label: bool) -> str:
    if multi_label and any(re.search(MAYBE_BETWEEN[0], cell) for cell in cells):
        return MAYBE_BETWEEN[0]
    return next((between for between in MAYBE_BETWEEN if _are_lists(cells, between)), ALWAYS_BETWEEN)


def _are_lists(cells: set[str], between: str) -> bool:
    """`red blue` is a list where `red` and `blue` are labels, or where a few words combine in any order."""
    lists = [parts for cell in cells if len(parts := re.split(between, cell)) > 1 and all(parts)]
    of_labels = sum(map(cells.issuperset, lists))
    uses = Counter(part for cell in cells for part in re.split(between, cell))
    leading, later = {parts[0] for parts in lists}, {part for parts in lists for part in parts[1:]}
    are_mixed = len(uses) <= len(cells) and any(uses[part] > 1 for part in leading & later)
    return are_mixed or 2 * of_labels >= len(lists) > 0  # among many names, `apple pie` is one beside `apple` and `pie`
