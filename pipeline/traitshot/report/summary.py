"""An evaluation in plain text."""

from traitshot.core.text import printable, tidy
from traitshot.evaluation.mistakes import confusion_matrix
from traitshot.evaluation.saved_model import Evaluation

WORST_SHOWN = 20
CLASSES_IN_MATRIX = 12
TITLES = {"precision": "precision", "recall": "recall", "average_precision": "AP", "auroc": "AUROC"}


def evaluation_summary(evaluation: Evaluation, wrong: bool = True) -> str:
    metrics = evaluation.metrics
    accuracy = f"{metrics['accuracy']:.1f}% ± {metrics['ci95']:.1f} on {metrics['images']} photos"
    if evaluation.multi_label:
        headline = [
            f"Mean average precision (AP): {_figure(metrics['mean_average_precision'])}",
            f"Mean AUROC: {_figure(metrics['mean_auroc'])}",
            f"Every label right: {accuracy}",
        ]
    else:
        headline = [f"Accuracy: {accuracy}", f"Mean over classes: {metrics['balanced_accuracy']:.1f}%"]
    headline.append(f"Calibration error: {metrics['ece']:.1f}%")
    headline += [metrics["marks"]] if "marks" in metrics else []
    parts = [headline, _classes(evaluation)]
    parts += [] if evaluation.multi_label else [_matrix(evaluation)]
    parts += [_wrong_photos(evaluation)] if wrong else []
    return printable("\n\n".join("\n".join(lines) for lines in parts))


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.1f}"


def _classes(evaluation: Evaluation) -> list[str]:
    classes = sorted(evaluation.metrics["classes"].items(), key=lambda item: item[1]["recall"])
    shown = [name for name in TITLES if evaluation.multi_label or name != "average_precision"]
    rows = [(*map(TITLES.get, shown), "photos", "class")]
    rows += [(*(_figure(own[name]) for name in shown), own["images"], label) for label, own in classes[:WORST_SHOWN]]
    lines = ["".join(f"{cell:>9}" for cell in cells) + f"  {tidy(str(label))}" for *cells, label in rows]
    if len(classes) > WORST_SHOWN:
        lines.append(f"These are the {WORST_SHOWN} worst of {len(classes)} classes. --json lists them all.")
    return lines


def _matrix(evaluation: Evaluation) -> list[str]:
    matrix = confusion_matrix(evaluation.predictions, CLASSES_IN_MATRIX)
    width = 2 + len(str(max(matrix.to_numpy().max(), len(matrix))))
    lines = [
        "Confusion matrix: a row is a true class, and a column is the class of that number as an answer.",
        "   " + "".join(f"{number:>{width}}" for number in range(1, len(matrix) + 1)),
    ]
    for number, (label, counts) in enumerate(matrix.iterrows(), 1):
        lines.append(f"{number:>2}:" + "".join(f"{n or '.':>{width}}" for n in counts) + f"  {tidy(str(label))}")
    if not evaluation.metrics["classes"].keys() <= set(matrix.index):
        lines.append(f"These are the {len(matrix)} classes that are confused most. --json has the whole matrix.")
    return lines


def _wrong_photos(evaluation: Evaluation) -> list[str]:
    if not (wrong := evaluation.metrics["wrong"]):
        return ["No photo was wrong."]
    lines = [
        f"{row['confidence']:5.0%}  "
        + tidy(f"{row['path']}: {row['label'] or 'none'}, taken for {row['predicted'] or 'none'}")
        for row in wrong[:WORST_SHOWN]
    ]
    if len(wrong) > WORST_SHOWN:
        lines.append(f"These are {WORST_SHOWN} of {len(wrong)}. --json lists them all.")
    return ["Wrong photos, the most confident first:", *lines]
