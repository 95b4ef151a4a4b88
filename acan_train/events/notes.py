"""A table of the events that someone noted while watching: `path,start,stop,label`."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from acan_data.errors import AcanError
from acan_data.sources import times
from acan_data.sources.labels import Cell, read_labels
from acan_data.sources.table import Table
from acan_data.spans import OVERRUN_SECONDS, WHOLE, Span

_ALMOST_THE_SAME = 0.75


class Note(NamedTuple):
    where: str
    path: str
    span: Span
    label: str
    """Empty if the row has none."""

    def refuse_if_past(self, seconds: float) -> None:
        """`seconds` is the length of its recording."""
        if self.span != WHOLE and (self.span.start >= seconds or self.span.stop > seconds + OVERRUN_SECONDS):
            raise AcanError(f"{self.where}: {self.span} run past the end of {self.path}, at {seconds:.1f} seconds.")


def notes_in(table: Table, path: Path) -> list[Note]:
    labels = read_labels([Cell(row["label"], path, where) for where, row in table.rows])
    notes = [
        Note(where, row["path"], times.span_of(row, where), label)
        for (where, row), label in zip(table.rows, labels, strict=True)
    ]
    for note in notes:
        if not note.path:
            raise AcanError(f"{note.where}: the path is empty.")
        if note.span.in_frames:
            raise AcanError(f"{note.where}: give an event's start and stop in seconds, not in frames.")
    return notes


def refuse_overruns(video: Path, notes: Iterable[Note], rate: float | None = None) -> None:
    """Refuses an event that runs past the video's end. `rate` is the frames a second of a folder of frames."""
    from acan_data.video.footage import decoding_explained  # Late, so that a training step needs no video library.
    from acan_data.video.survey import survey

    with decoding_explained(video):
        found = survey(video, rate)
    for note in notes if found.is_rate_known else ():
        note.refuse_if_past(found.seconds)


def overlap(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    """The seconds that two stretches share."""
    return max(min(first[1], second[1]) - max(first[0], second[0]), 0)


def tidied(name: str) -> str:
    """Without odd spaces, or the apostrophe that keeps a name from being a spreadsheet's formula."""
    return " ".join(normalize("NFC", name).split()).removeprefix("'")


class Spelling:
    """Matches the labels that people type with the classes, whatever their letter case."""

    def __init__(self, classes: Iterable[str]) -> None:
        self.classes = {tidied(name).casefold(): name for name in classes}

    def known(self, label: str) -> str | None:
        return self.classes.get(tidied(label).casefold())

    def nearly(self, label: str) -> str | None:
        """The class of which a new label may be a typing error."""
        like = get_close_matches(tidied(label).casefold(), self.classes, 1, _ALMOST_THE_SAME)
        return self.classes[like[0]] if like and not self.known(label) else None

    def added(self, label: str) -> str:
        """The label's class, which is new if it has none."""
        return self.classes.setdefault(tidied(label).casefold(), tidied(label))
