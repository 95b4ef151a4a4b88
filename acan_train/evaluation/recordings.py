"""Scoring a model on whole recordings, against a table of their events."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from heapq import nlargest
from pathlib import Path

from acan_data.errors import AcanError
from acan_data.sources.columns import Headings
from acan_data.sources.csv_lists import read_csv_list
from acan_data.sources.locating import Locator
from acan_data.spans import WHOLE
from acan_data.store.provenance import Cut, cuts_found_in, cuts_of
from acan_train.events.notes import Note, Spelling, notes_in, refuse_overruns
from acan_train.events.scoring import Event, EventScores, Recording, score_events
from acan_train.models.config import ModelConfig
from acan_train.models.model import Model
from acan_train.models.predicting import predict_each
from acan_train.models.query import Query

log = logging.getLogger(__name__)

_FEWEST_SPANS_TRIED, _SPANS_TRIED_FOR_A_NOTE = 200, 4


def score_recordings(model: Model, table: Path, headings: Headings, roots: Sequence[Path], query: Query) -> EventScores:
    """A row with only a path lists a recording in which nothing happens."""
    notes = _checked(notes_in(read_csv_list(table, headings, ("path", "label")), table), table, model.config.classes)
    headings.refuse_unused()
    locate, by_video = Locator(table, [note.path for note in notes], roots, look_nearby=True), defaultdict(list)
    for note in notes:
        if not (video := locate(note.path, note.where)).exists():
            raise AcanError(f"{note.where}: {video} does not exist.")
        by_video[video.resolve()].append(note)
    for video, own in by_video.items():
        refuse_overruns(video, own, query.fps)
    recordings, predictions = [], predict_each(model, list(by_video), query, as_recordings=True)
    for (video, own), whole in zip(by_video.items(), predictions, strict=True):
        length = whole.stop or 0
        noted = {Event(note.span.start, min(note.span.stop, length), note.label) for note in own if note.label}
        reported = [Event(each.start or 0, each.stop or 0, each.class_name) for each in whole.windows]
        learned = [cut[:2] for cut in _learned_cuts(model.config, video, own, length, query.fps)]
        recordings.append(Recording(sorted(noted), reported, length).without(learned))
    if any(each.left_out for each in recordings) and not any(each.noted for each in recordings):
        raise AcanError(f"The model was trained on every event in {table}, so none can be scored. Note other events.")
    return score_events(recordings, model.config.classes)


def _checked(notes: list[Note], table: Path, classes: list[str]) -> list[Note]:
    """With each label spelled as its class is."""
    if not notes:
        raise AcanError(f"{table} lists no recording.")
    spelling, own = Spelling(classes), Spelling(classes)
    for note in notes:
        if note.span != WHOLE and not note.label:
            raise AcanError(f"{note.where}: the event has times but no label. Give it one, or delete the row.")
        if note.label and (like := own.nearly(note.label)):
            raise AcanError(
                f"{note.where}: the model has no class {note.label!r}, but it has {like!r}. Correct the label or, if "
                "it is another action, give it a clearly different name."
            )
    notes = [note._replace(label=note.label and spelling.added(note.label)) for note in notes]
    if strangers := sorted({note.label for note in notes} - {"", *classes}):
        log.warning("The model lacks these classes, so their events count as missed: %s.", ", ".join(strangers))
    return notes


def _learned_cuts(config: ModelConfig, video: Path, notes: list[Note], length: float, rate: float | None) -> set[Cut]:
    """The parts of a video whose labels the model learned."""
    found = set[Cut]()
    if set(config.labelled_clips) - {
        cut.content for cut in config.labelled_cuts
    }:  # Models before format 4 know only the pictures.
        spans = sorted({WHOLE, *(note.span for note in notes)})
        every = cuts_of(video, spans, config.scaling, config.windows, rate)
        found = {cut for cut in every if cut.content in config.labelled_clips}

    def likeness(span: tuple[float, float]) -> float:
        return -min(abs(span[0] - note.span.start) + abs(span[1] - min(note.span.stop, length)) for note in notes)

    # Each span that is tried costs time, and a source may have thousands of segments.
    within = {cut[:2] for cut in config.labelled_cuts if cut.start < length}
    tried = set(nlargest(max(_FEWEST_SPANS_TRIED, _SPANS_TRIED_FOR_A_NOTE * len(notes)), sorted(within), likeness))
    return found | cuts_found_in(video, [cut for cut in config.labelled_cuts if cut[:2] in tried], rate)
