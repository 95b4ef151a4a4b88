"""A table's labels as people and their programs mean them."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from acan_data.errors import AcanError
from acan_data.sources.structures import is_structure

log = logging.getLogger(__name__)

_NO_LABEL = {"na", "n/a", "#n/a", "#na", "<na>", "nan", "null", "\\n", "-", "?", "unlabelled", "unlabeled"}
_CLASS_OR_NO_LABEL = {"none", "unknown"}
_WHOLE_NUMBER = re.compile(r"([-+]?\d{1,18})(?:[.,]0+)?")
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|#+)")


class Cell(NamedTuple):
    text: str
    group: Hashable
    """The rows that are labelled together, such as one split of one domain."""
    where: str


def read_labels(cells: Sequence[Cell]) -> list[str]:
    """Each cell's class, or "" for none. 1.0 is 1, as a column with gaps is saved."""
    cells = [
        cell._replace(text=number[1]) if (number := _WHOLE_NUMBER.fullmatch(cell.text)) else cell for cell in cells
    ]
    _refuse_doubtful(cells)
    classes_of: dict[Hashable, set[str]] = defaultdict(set)
    for cell in cells:
        classes_of[cell.group] |= {cell.text.casefold()} - _NO_LABEL - {""}
    every_class = set().union(*classes_of.values())
    labels = ["" if _means_no_label(cell, classes_of[cell.group], every_class) else cell.text for cell in cells]
    for text, count in Counter(
        cell.text for cell, label in zip(cells, labels, strict=True) if cell.text != label
    ).items():
        log.warning("Read %r as no label, in %d rows.", text, count)
    return labels


def _means_no_label(cell: Cell, in_its_group: set[str], every_class: set[str]) -> bool:
    text = cell.text.casefold()
    if text in _CLASS_OR_NO_LABEL:  # Beside other classes it is one, as the background class often is.
        return in_its_group == {text}
    like_a_scale = "-2" in every_class or {"1"} <= every_class <= {"-1", "0", "1"}
    if text == "-1" and like_a_scale and in_its_group != {text}:
        raise AcanError(
            f"{cell.where}: -1 may be a class here, or no label. Give the class a name, or leave the cell empty."
        )
    return text == "-1" or text in _NO_LABEL


def _refuse_doubtful(cells: Sequence[Cell]) -> None:
    spelling: dict[int, str] = {}
    for text, _, where in cells:
        if is_structure(text):
            raise AcanError(f"{where}: the label {text[:80]} is JSON or the like. Write the class as plain text.")
        if _SPREADSHEET_ERROR.fullmatch(text):
            raise AcanError(f"{where}: the label {text} is a spreadsheet's error. Mend it, or leave the cell empty.")
        if _WHOLE_NUMBER.fullmatch(text) and (other := spelling.setdefault(int(text), text)) != text:
            raise AcanError(
                f"{where}: the labels {other} and {text} may be one class or two. Spell them alike, or name them."
            )
