"""Scoring the events of recordings against those that someone noted."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic import BaseModel
from tabulate import tabulate

from acan_train.events.notes import overlap

_ENOUGH = 0.25
_HEADINGS = {"other_class": "missed as another class", "false_alarms_an_hour": "false alarms per hour"}


class Event(NamedTuple):
    start: float
    stop: float
    class_name: str


class Recording(NamedTuple):
    noted: list[Event]
    reported: list[Event]
    seconds: float
    left_out: int = 0
    """How many further events were noted in it, and are not scored."""

    def without(self, learned: Collection[tuple[float, float]]) -> "Recording":
        """Leaves out these stretches, the events that they labelled, and the reports of either."""
        taught = [Event(*span, "") for span in learned]
        known = [event for event in self.noted if _is_met(event, taught)]
        noted, unseen = [event for event in self.noted if event not in known], _joined([*taught, *known])
        # A report that runs on into an event which is scored stays, or that event would count as missed.
        reported = [each for each in self.reported if _share(each, unseen) < _ENOUGH or _share(each, noted) >= _ENOUGH]
        seconds = self.seconds - sum(event.stop - event.start for event in unseen)
        return Recording(noted, reported, max(seconds, 1e-3), len(known))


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
    trained_on: int = 0
    """Noted events that are not scored, because the model learned their labels."""

    def __str__(self) -> str:
        rows = [[name, *dict(scores).values()] for name, scores in self.classes.items()]
        headings = [_HEADINGS.get(key, key.replace("_", " ")) for key in ("class", *ClassScores.model_fields)]
        alarms, outside = sum(each.false_alarms for each in self.classes.values()), self.false_alarms_outside_events
        return (
            f"{tabulate(rows, headings, floatfmt='.1f', disable_numparse=[0])}\n\n"
            f"Recordings: {self.recordings}, with {60 * self.hours:.1f} minutes in all.\n"
            f"Of the {alarms} false alarms, {alarms - outside} give a noted event the wrong class, "
            f"and {outside} lie where no event was noted."
        ) + f"\nLeft out: {self.trained_on} events, because the model was trained on them." * bool(self.trained_on)


def score_events(scored: Sequence[Recording], classes: Sequence[str]) -> EventScores:
    recordings, hours = [each[:2] for each in scored], sum(each.seconds for each in scored) / 3600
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
    return EventScores(
        recordings=len(recordings),
        hours=hours,
        classes=by_class,
        false_alarms_outside_events=outside,
        trained_on=sum(each.left_out for each in scored),
    )


def _joined(events: list[Event]) -> list[Event]:
    """The same stretches of time, of which none overlaps another."""
    joined = list[Event]()
    for event in sorted(events):
        if joined and event.start <= joined[-1].stop:
            joined[-1] = joined[-1]._replace(stop=max(joined[-1].stop, event.stop))
        else:
            joined.append(event)
    return joined


def _of(name: str, events: list[Event]) -> list[Event]:
    return [event for event in events if event.class_name == name]


def _is_met(truth: Event, reports: list[Event]) -> bool:
    """People note an event generously, so a short report that lies within it also counts."""
    return _share(truth, reports) >= _ENOUGH or any(_share(report, [truth]) > 1 - _ENOUGH for report in reports)


def _share(event: Event, others: list[Event]) -> float:
    return sum(overlap(event[:2], other[:2]) for other in others) / max(event.stop - event.start, 1e-3)
