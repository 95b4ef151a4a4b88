"""Each video's prediction as a row of a CSV file."""

import csv
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.store.manifest import UNLABELLED
from acan_data.system.text import spreadsheet_csv


def predictions_csv(probabilities: Tensor, unfamiliarity: list[float | None], split: Split, classes: list[str]) -> str:
    """In the split's order, which is the same for every run on a dataset."""
    header = ["name", "split", "label", "class", "confidence", *(f"p({name})" for name in classes), "unfamiliarity"]
    rows: list[Sequence[object]] = [[*header, "digest"]]
    for name, entry, values, unlike in zip(
        split.names, split.entries, probabilities.tolist(), unfamiliarity, strict=True
    ):
        label, best = "" if entry.label == UNLABELLED else split.classes[entry.label], values.index(max(values))
        rounded = [round(value, 6) for value in values]
        answer = classes[best], rounded[best], *rounded, unlike and round(unlike, 4)
        rows.append([name, split.name, label, *answer, entry.content])
    return spreadsheet_csv(rows)


def read_hits(path: Path) -> list[bool]:
    """Whether each video was classified rightly."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row["label"] == row["class"] for row in csv.DictReader(file)]
