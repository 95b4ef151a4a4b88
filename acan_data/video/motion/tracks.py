"""From changes to tracks: each is one thing that moves, followed from place to place."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import numpy as np

from acan_data.boxes import Box
from acan_data.video.motion.changes import COARSER, SLOW_STEP, Change, Grids, widened
from acan_data.video.motion.comparing import is_another_scene, is_beyond_sway, is_left_changed
from acan_data.video.motion.places import area_of, boxes_of, places_of
from acan_data.video.motion.restless import Restless

_LONGEST_REST = 1.0
"""A pause in the motion that is no longer than these seconds does not end a track."""
_LEAST_REACH, _SIZES, _SIZES_IF_SLOW = 0.15, 0.6, 1.5
"""Motion belongs to a track if it is within a share of the picture's short side, or of the size of either.

A slow thing shows only its edges, which lie further apart.
"""
_LEAP = 0.4
"""How far a thing may get in one step, as a share of the picture's short side."""
_TALL, _STEPS_OF_A_JERK, _SLOW_CAMERA = 1 / 8, 5, 0.7
"""As a share of the picture's height, in steps, and in seconds between frames."""
_LONGEST_SWAY, _LONGEST_SLIGHT, _LONGEST_DOUBT = 3, 4, 8
"""In seconds: of sway that ends an event, of a slight motion that can be one, and that an unsure track keeps."""
_DRIFTS_FOR_CERTAIN = 4


class Sighting(NamedTuple):
    start: float
    stop: float
    box: Box
    """In places."""
    is_slow: bool = False


@dataclass(eq=False)
class Track:
    number: int
    before: Grids
    """The picture just before it last did more than sway, or else before it began."""
    sightings: list[Sighting] = field(default_factory=list)
    ends_at: float = 0
    """Unless it is seen again by then."""
    hints: int = 0
    """How often it has seemed to do more than sway."""
    moved_at: float | None = None
    """When it last did more than sway or blink in its place. Until it has, it is no event."""
    cut_until: float | None = None
    """Of a long track, how much has been handed on already."""

    @property
    def is_certain(self) -> bool:
        return self.moved_at is not None

    @property
    def start(self) -> float:
        return min(each.start for each in self.sightings) if self.cut_until is None else self.cut_until

    @property
    def stop(self) -> float:
        return min(max(each.stop for each in self.sightings), (self.moved_at or math.inf) + _LONGEST_REST)

    @property
    def recent_box(self) -> Box:
        return Box.around(each.box for each in self.sightings[-4:])

    def travels(self) -> bool:
        """A faint thing need not stand out from its surroundings, if it leaves its place or keeps drifting."""
        (first, *_), last = self.sightings, self.sightings[-1]
        if last.is_slow:
            return len({each.stop for each in self.sightings if each.is_slow}) >= _DRIFTS_FOR_CERTAIN
        return len(self.sightings) > 2 and first.box.gap_to(last.box) >= max(first.box.width, last.box.width)

    def reaches(self, box: Box, least: float, sizes: float) -> bool:
        own = self.recent_box
        return own.gap_to(box) <= max(least, sizes * max(own.width, own.height, box.width, box.height))


class Tracker:
    """Give it each step's change in turn. It holds the first ones back until it knows what always moves."""

    def __init__(self) -> None:
        self.restless, self.numbers = Restless(), count()
        self.waiting, self.tracks = deque[Change](), list[Track]()
        self.recent = deque[tuple[Change, Grids]](maxlen=_STEPS_OF_A_JERK)
        """The last changes, each with the cells in which it was more than is usual there."""
        self.last: Change | None = None
        self.steps_alike, self.busy_until = 0, -math.inf
        self.watched: np.ndarray | None = None
        """The places at which motion counts, if not all."""

    def earliest(self, now: float) -> float:
        """No track can yet come to start before this."""
        held = [self.waiting[0].time if self.waiting else now, *(change.time for change, _ in list(self.recent)[-2:])]
        return min(min(held), held[0] - 2 * SLOW_STEP, *(track.start for track in self.tracks))

    def add(self, change: Change) -> Iterator[Track]:
        """The tracks that end."""
        is_unlike, self.last = self.last and is_another_scene(self.last, change), change
        if is_unlike and self.steps_alike >= _STEPS_OF_A_JERK:
            yield from self._start_anew()
            change = change._replace(amounts=list(map(np.zeros_like, change.amounts)), drift=None)
        self.steps_alike = 0 if is_unlike else self.steps_alike + 1
        in_events = np.zeros(change.picture[1].shape, bool)
        for track in filter(lambda track: track.is_certain, self.tracks):
            in_events[area_of(track.recent_box)] = True
        self.restless.learn(change, in_events)
        self.waiting.append(change)
        while self.waiting and not self.restless.is_unsure:
            yield from self._follow(self.waiting.popleft())

    def finish(self) -> Iterator[Track]:
        """At a pause, or at the end. What always moves stays known."""
        while self.waiting:
            yield from self._follow(self.waiting.popleft())
        ended, self.tracks = [track for track in self.tracks if self._was_an_event(track)], []
        self.recent.clear()
        yield from ended

    def _start_anew(self) -> Iterator[Track]:
        """After a cut, or a switch to night vision. If it is an event that fills the picture, the event goes on."""
        while self.waiting:
            yield from self._follow(self.waiting.popleft())
        if not any(track.is_certain and track.stop >= self.recent[-1][0].time for track in self.tracks):
            yield from self.finish()
            self.restless = Restless()

    def _was_an_event(self, track: Track) -> bool:
        """A branch comes to rest where it was. A slight motion that leaves a calm place changed is an event too."""
        if track.is_certain or not track.sightings or track.start < self.busy_until:
            return track.is_certain
        if track.stop - track.start > _LONGEST_SLIGHT and not track.sightings[-1].is_slow:
            return False
        box = Box.around(each.box for each in track.sightings)
        if not (self._is_calm(box) and is_left_changed(track.before, self.recent[-1][0].picture, box)):
            return False
        self.busy_until = track.stop
        return True

    def _follow(self, change: Change) -> Iterator[Track]:
        cells, now = self._unusual(change.amounts), change.time
        if self.recent and any(each.any() for each in cells):
            for box, since in self._moving(change, cells):
                yield from self._seen(Sighting(since.time, now, box), since.picture, change.picture, cells)
        if self.recent and change.drift and (places := places_of(drifted := self._unusual(change.drift))).any():
            for box in boxes_of(places):
                sighting = Sighting(now - 1.5 * SLOW_STEP, now - 0.5 * SLOW_STEP, box, is_slow=True)
                yield from self._seen(sighting, self.recent[0][0].picture, change.picture, drifted)
        self.recent.append((change, cells))
        for track in [*self.tracks]:
            if not track.is_certain:
                track.sightings = [each for each in track.sightings if each.stop > now - _LONGEST_DOUBT]
            if not track.sightings or now > min(track.ends_at, (track.moved_at or math.inf) + _LONGEST_SWAY):
                self.tracks.remove(track)
                yield from [track] * self._was_an_event(track)

    def _is_calm(self, box: Box) -> bool:
        return not self.recent[-1][0].shakes and bool(self.restless.is_calm[area_of(box)].mean() > 0.5)

    def _unusual(self, amounts: Grids) -> Grids:
        fine, coarse = self.restless.unusual(amounts)
        if self.watched is None:
            return [fine, coarse]
        return [fine & self.watched.repeat(COARSER, 0).repeat(COARSER, 1), coarse & self.watched]

    def _moving(self, change: Change, cells: Grids) -> Iterator[tuple[Box, Change]]:
        """Where something moves, and the last change before it did. One place has to change in two steps running."""
        (last, before), places = self.recent[-1], places_of(cells)
        twice = places_of([now & widened(then) for now, then in zip(cells, before, strict=True)])
        boxes = boxes_of(places)
        for box in boxes:
            since: Change | None
            if twice[area_of(box)].any():
                since = self.recent[-2][0]
            elif not (since := self._since_a_jerk(change, cells[1], box)):
                continue
            # A fast thing has left this place as it was, and shows at another one of about its size.
            in_all, at_last = (abs(change.picture[1] - each.picture[1])[area_of(box)].sum() for each in (since, last))
            leaps = (each for each in boxes if each != box and each.gap_to(box) <= _LEAP * min(places.shape))
            alike = (each for each in leaps if in_all < at_last / 2 and 0.5 <= each.height / box.height <= 2)
            yield Box.around([box, *sorted(alike, key=box.gap_to)[:1]]), since

    def _since_a_jerk(self, change: Change, coarse: np.ndarray, box: Box) -> Change | None:
        """A slow camera, whose frames may be repeated, shows a whole fall as one change. It is taller than text."""
        if coarse[area_of(box)].any(1).sum() <= _TALL * len(coarse) or coarse.mean() >= 0.5:
            return None
        if again := [at for at, (_, then) in enumerate(self.recent) if (widened(then[1]) & coarse)[area_of(box)].any()]:
            return self.recent[max(again[-1] - 1, 0)][0]
        return last if change.time - (last := self.recent[-1][0]).time > _SLOW_CAMERA else None

    def _seen(self, sighting: Sighting, before: Grids, now: Grids, cells: Grids) -> Iterator[Track]:
        """Adds it to its track. Tracks that meet become one, and a long one that is swallowed ends there."""
        box, reach = sighting.box, (_LEAST_REACH * min(now[1].shape), _SIZES_IF_SLOW if sighting.is_slow else _SIZES)
        near = [track for track in self.tracks if track.reaches(box, *reach)]
        is_calm = self._is_calm(box)
        is_more = is_beyond_sway(near[0].before if near else before, now, cells, box, is_calm)
        is_more |= bool((cells[1] & self.restless.has_only_rain)[area_of(box)].sum() > 1)
        if not (is_more or sighting.is_slow):  # A branch beside a person must not become part of their event.
            near = [track for track in near if track.reaches(box, 0, 0)]
        if not near:
            self.tracks.append(Track(next(self.numbers), before))
        track, *others = (
            [each for each in near if each.is_certain or each.reaches(box, 0, 0)] or near or self.tracks[-1:]
        )
        for other in others:
            self.tracks.remove(other)
            if other.cut_until is None:
                track.sightings = sorted(track.sightings + other.sightings)
                track.moved_at = max(track.moved_at or 0, other.moved_at or 0) or None
            else:
                yield other
        track.sightings.append(sighting)
        track.ends_at = max(track.ends_at, sighting.stop + _LONGEST_REST + 1.5 * SLOW_STEP * sighting.is_slow)
        track.hints += is_more
        if (is_more and (is_calm or track.hints > 1)) or (is_calm and track.travels()):
            track.moved_at = self.busy_until = max(track.moved_at or 0, sighting.stop)
            track.before = track.before if sighting.is_slow else before
