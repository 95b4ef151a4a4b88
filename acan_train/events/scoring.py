"""Scoring the events of recordings against those that someone noted."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel
from tabulate import tabulate

from acan_train.events.notes import overlap

_ENOUGH = 0.25


class Event(NamedTuple):
    start: float
    stop: float
    class_name: str


class ClassScores(BaseModel, frozen=True):
    events: int
    found: int
    """Reported with the right class."""
    missed: int
    other_class: int
    """Those of the missed ones that were reported with another class."""
    false_alarms: int
    false_alarms_an_hour: float


class EventScores(BaseModel, frozen=True):
    recordings: int
    hours: float
    classes: dict[str, ClassScores]
    false_alarms_outside_events: int
    """Reports that lie where no event of any class was noted."""

    def __str__(self) -> str:
        rows = [[name, *dict(scores).values()] for name, scores in self.classes.items()]
        headings = "class", "events", "found", "missed", "missed as another class", "false alarms", "an hour"
        return (
            f"{tabulate(rows, headings, floatfmt='.1f', disable_numparse=[0])}\n\n"
            f"Recordings: {self.recordings}, with {60 * self.hours:.1f} minutes in all. "
            f"False alarms where nothing was noted: {self.false_alarms_outside_events}."
        )


def score_events(
    recordings: Sequence[tuple[list[Event], list[Event]]], hours: float, classes: Sequence[str]
) -> EventScores:
    """Each recording is its true events and its reported ones."""
    by_class = {}
    for name in dict.fromkeys(
        [*classes, *(event.class_name for pair in recordings for side in pair for event in side)]
    ):
        truths = [(event, reports) for noted, reports in recordings for event in _of(name, noted)]
        found = sum(_is_met(event, _of(name, reports)) for event, reports in truths)
        seen = sum(_is_met(event, reports) for event, reports in truths)
        alarms = sum(
            _share(event, _of(name, noted)) < _ENOUGH for noted, reports in recordings for event in _of(name, reports)
        )
        by_class[name] = ClassScores(
            events=len(truths),
            found=found,
            missed=len(truths) - found,
            other_class=seen - found,
            false_alarms=alarms,
            false_alarms_an_hour=alarms / hours,
        )
    outside = sum(_share(event, noted) < _ENOUGH for noted, reports in recordings for event in reports)
    return EventScores(recordings=len(recordings), hours=hours, classes=by_class, false_alarms_outside_events=outside)


def _of(name: str, events: list[Event]) -> list[Event]:
    return [event for event in events if event.class_name == name]


def _is_met(truth: Event, reports: list[Event]) -> bool:
    """People note an event generously, so a short report that lies within it also counts."""
    return _share(truth, reports) >= _ENOUGH or any(_share(report, [truth]) > 1 - _ENOUGH for report in reports)


def _share(event: Event, others: list[Event]) -> float:
    return sum(overlap(event[:2], other[:2]) for other in others) / max(event.stop - event.start, 1e-3)
