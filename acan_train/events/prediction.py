"""What a model says of a video, or of an event in a recording."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from acan_data.boxes import Box
from acan_data.spans import later
from acan_data.store.manifest import UNLABELLED

NO_ACTION, UNCLASSIFIED = "no action", "unclassified"
_SECONDS_BETWEEN_PARTS = 10


@dataclass(frozen=True)
class Prediction:
    label: int
    class_name: str
    confidence: float
    probabilities: dict[str, float]
    unfamiliarity: float | None = None
    """How unlike the source the video is. Only 5% of the source's own clips score over 1."""
    start: float | None = None
    stop: float | None = None
    """In seconds from the start of a recording. None for a short video, which is classified as a whole."""
    start_time: datetime | None = None
    stop_time: datetime | None = None
    """The same as dates and times, if the recording's start is known."""
    box: Box | None = None
    """Around an event's motion: its left, top, right and bottom, in pixels."""
    continues: bool = False
    """In a live stream, a long event is reported in parts while it lasts. The next row of this motion follows on."""
    windows: tuple["Prediction", ...] = ()
    """A recording's events. Its other fields are then their mean, or `no action` if it has none."""
    lost: tuple[tuple[float, float], ...] = ()
    """The start and stop of each stretch that could not be decoded. A video that is cut off has a stop of infinity."""

    @classmethod
    def of(
        cls, probabilities: dict[str, float], unfamiliarity: float | None, unknown_above: float | None
    ) -> "Prediction":
        likeliest = max(probabilities, key=probabilities.__getitem__)
        is_unknown = unknown_above is not None and (unfamiliarity or 0) > unknown_above
        answer = (UNLABELLED, "unknown") if is_unknown else (list(probabilities).index(likeliest), likeliest)
        return cls(*answer, probabilities[likeliest], probabilities, unfamiliarity)

    @classmethod
    def without_class(cls, name: str, classes: list[str]) -> "Prediction":
        return cls(UNLABELLED, name, 0.0, dict.fromkeys(classes, 0.0))

    def at(self, start: float, stop: float, began: datetime | None = None) -> "Prediction":
        first, last = (began and later(began, seconds) for seconds in (start, stop))
        return replace(self, start=start, stop=stop, start_time=first, stop_time=last)


class Mean:
    """The mean of stretches of one recording, weighted by their lengths. Its memory does not grow with them."""

    def __init__(self, first: Prediction) -> None:
        self.first, self.last, self.sums, self.seconds = first, first, np.zeros(len(first.probabilities) + 1), 0.0
        self.box = first.box
        self.add(first)

    def add(self, stretch: Prediction) -> None:
        length = max((stretch.stop or 0) - (stretch.start or 0), 1e-3)
        self.sums += length * np.array([*stretch.probabilities.values(), stretch.unfamiliarity or 0])
        self.seconds, self.last = self.seconds + length, stretch
        self.box = self.box and stretch.box and Box.around([self.box, stretch.box])

    def prediction(self, unknown_above: float | None) -> Prediction:
        first, (*values, unlike) = self.first, (self.sums / self.seconds).tolist()
        probabilities = dict(zip(first.probabilities, values, strict=True))
        mean = Prediction.of(probabilities, None if first.unfamiliarity is None else unlike, unknown_above)
        return replace(mean if any(values) else first, start=first.start, stop=self.last.stop, box=self.box)


class Joiner:
    """Joins the neighbouring windows of one track and one class into an event."""

    def __init__(self, unknown_above: float | None = None) -> None:
        self.unknown_above, self.event, self.was_reported = unknown_above, list[Mean](), False

    def add(self, window: Prediction, ends_a_stretch: bool, is_live: bool = False) -> Iterator[Prediction]:
        """The events that this window ends. If the stream `is_live`, also parts of one that goes on."""
        last = self.event[0].last if self.event else None
        if last and last.label == window.label and (window.box or last.stop == window.start):
            self.event[0].add(window)
        else:
            yield from self.finish()
            self.event = [Mean(window)]
        if ends_a_stretch:
            yield from self.finish()
        elif is_live and (not self.was_reported or self.event[0].seconds >= _SECONDS_BETWEEN_PARTS):
            self.was_reported = True
            yield from (replace(part, continues=True) for part in self.finish())

    def finish(self) -> list[Prediction]:
        ended, self.event = self.event, []
        return [event.prediction(self.unknown_above) for event in ended]
