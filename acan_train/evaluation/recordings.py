"""Scoring a model on whole recordings, against a table of their events."""

from collections import defaultdict
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources.locating import Locator
from acan_train.events.notes import Note, read_notes
from acan_train.events.scoring import Event, EventScores, score_events
from acan_train.models.model import Model
from acan_train.models.predicting import Query, predict_each


def score_recordings(model: Model, table: Path, query: Query) -> EventScores:
    """A row without a label lists a recording in which nothing happens."""
    if not (notes := read_notes(table)):
        raise AcanError(f"{table} lists no recording.")
    locate, by_video = (
        Locator(table, [note.path for note in notes], [], look_nearby=True),
        defaultdict[Path, list[Note]](list),
    )
    for note in notes:
        if not (video := locate(note.path, note.where)).exists():
            raise AcanError(f"{note.where}: {video} does not exist.")
        by_video[video.resolve()].append(note)
    spelling, recordings, seconds = {name.casefold(): name for name in model.config.classes}, [], 0.0
    for own, whole in zip(
        by_video.values(), predict_each(model, list(by_video), query, as_recordings=True), strict=True
    ):
        length = whole.stop or 0
        if late := [note for note in own if note.span.start >= length]:
            raise AcanError(f"{late[0].where}: the event starts after the recording's end, at {length:.1f} seconds.")
        truth = {
            Event(note.span.start, min(note.span.stop, length), spelling.get(note.label.casefold(), note.label))
            for note in own
            if note.label
        }
        recordings.append(
            (sorted(truth), [Event(each.start or 0, each.stop or 0, each.class_name) for each in whole.windows])
        )
        seconds += length
    return score_events(recordings, seconds / 3600, model.config.classes)
