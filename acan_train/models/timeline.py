"""From the answers for a video's excerpts to its events, each in the seconds of the file in which it starts."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from acan_data.boxes import Box
from acan_data.loading.files import Ending, Excerpt, Place
from acan_train.events.prediction import NO_ACTION, UNCLASSIFIED, Joiner, Mean, Prediction
from acan_train.models.query import Query

log = logging.getLogger(__name__)

Numbered = tuple[int, Prediction]
"""With the number of its file among all that are predicted."""


class Timeline:
    def __init__(self, classes: list[str], query: Query, first_file: int) -> None:
        self.classes, self.query, self.first_file, self.is_open = classes, query, first_file, True
        self.joiners = defaultdict[int | None, Joiner](lambda: Joiner(query.unknown_above))
        self.latest: dict[int | None, Prediction] = {}
        """By track."""
        self.places: dict[int, Place] = {}
        self.means: dict[int, Mean] = {}
        self.has_fallen_behind = False

    def add(self, excerpt: Excerpt, answer: Prediction | None) -> Iterator[Numbered]:
        """The events that it ends. An excerpt that there was no time to classify gets its track's latest answer."""
        track, box = (excerpt.spot.track, Box(*excerpt.spot.box)) if excerpt.spot else (None, None)
        place = excerpt.place
        if not (answer or self.has_fallen_behind):
            self.has_fallen_behind = True
            log.warning("The model is slower than the stream, so it classifies long events less often than usual.")
        answer = answer or self.latest.get(track) or Prediction.without_class(UNCLASSIFIED, self.classes)
        self.places[place.number], self.latest[track] = place, answer
        window = replace(answer.at(*excerpt.window), box=box) if excerpt.window else answer
        number = self.first_file + place.number
        self.means[number].add(window) if number in self.means else self.means.update({number: Mean(window)})
        ended = self.joiners[track].add(window, excerpt.ends_a_stretch, excerpt.is_live) if excerpt.window else [window]
        yield from self._placed(ended)
        if excerpt.ends_a_stretch:  # Or an endless stream would fill the memory.
            del self.latest[track]
            self.joiners.pop(track, None)

    def finish(self) -> Iterator[Numbered]:
        self.is_open = False
        yield from self._placed([event for joiner in self.joiners.values() for event in joiner.finish()])

    def whole(self, number: int, ending: Ending) -> Prediction:
        """For one file as a whole."""
        if (mean := self.means.get(number)) and not ending.is_recording:
            whole = mean.first
        else:
            whole = (
                mean.prediction(self.query.unknown_above) if mean else Prediction.without_class(NO_ACTION, self.classes)
            )
            whole = whole.at(0, ending.seconds, self.query.start_of(ending.place))
        return replace(whole, lost=tuple(span[:2] for span in ending.lost))

    def _placed(self, events: Iterable[Prediction]) -> Iterator[Numbered]:
        for event in (event for event in events if event.confidence >= self.query.min_confidence):
            if event.start is None or event.stop is None:
                yield self.first_file, event
                continue
            place = max(each for each in self.places.values() if each.offset <= event.start + 1e-3)
            start, stop = (max(round(each - place.offset, 3), 0.0) for each in (event.start, event.stop))
            yield self.first_file + place.number, event.at(start, stop, self.query.start_of(place))
