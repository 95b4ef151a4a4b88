"""A table of the events that someone noted while watching: `path,start,stop,label`."""

from pathlib import Path
from typing import NamedTuple

from acan_data.errors import AcanError
from acan_data.sources import times
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import read_csv_list
from acan_data.sources.labels import Cell, read_labels
from acan_data.spans import Span


class Note(NamedTuple):
    where: str
    path: str
    span: Span
    label: str
    """Empty if the row has none."""


def read_notes(table: Path) -> list[Note]:
    rows = read_csv_list(table, Headings(), ("path", "label")).rows
    labels = read_labels([Cell(row["label"], table, where) for where, row in rows])
    notes = [
        Note(where, row["path"], times.span_of(row, where), label)
        for (where, row), label in zip(rows, labels, strict=True)
    ]
    for note in notes:
        if not note.path:
            raise AcanError(f"{note.where}: the path is empty.")
        if note.span.in_frames:
            raise AcanError(f"{note.where}: give an event's start and stop in seconds, not in frames.")
    return notes


def overlap(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """The seconds that two stretches share."""
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0)
