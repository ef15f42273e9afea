"""Match label lists to the outputs that they name."""

from collections.abc import Callable

from lucilite.models.graph import Model
from lucilite.models.metadata import Labels, parse_labels

_BACKGROUND = "background"


def class_count(labels: Labels) -> int:
    return max(labels, default=-1) + 1


def appended_labels(model: Model) -> list[Labels]:
    """The label files that the model carries, whether or not its metadata points to them."""
    files = model.files.items()
    return [parse_labels(content) for name, content in files if "label" in name.lower()]


def fit_labels(labels: Labels, classes: int, report: Callable[[str], None]) -> Labels | None:
    """Labels for so many classes. Lists and models often differ by a first, background class."""
    count, first = class_count(labels), labels.get(0, "").strip("_").lower()
    if count == classes:
        return labels
    # With few classes, a difference of one is as likely to mean the wrong list.
    if count == classes - 1 >= 20 and first != _BACKGROUND:
        report(f"there are {count} labels for {classes} classes; took class 0 for the background")
        return {0: _BACKGROUND} | {index + 1: label for index, label in labels.items()}
    if count == classes + 1 and first in (_BACKGROUND, "dummy", "???", ""):
        report(f"there are {count} labels for {classes} classes; left out the first")
        return {index - 1: label for index, label in labels.items() if index}
    return None
