"""Events as pictures, from one pass over a recording. Building, predicting and reviewing all cut them here."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from acan_data.boxes import Box
from acan_data.errors import VideoError
from acan_data.spans import WHOLE, Spot, Windows
from acan_data.video.footage import Footage, Shown
from acan_data.video.live import IN_MEMORY
from acan_data.video.motion.changes import STEP, Changes
from acan_data.video.motion.tracks import Track, Tracker
from acan_data.video.pictures import Converter, content_of, orientation_of, upright
from acan_data.video.pieces import MOST_FRAMES, Piece, evened
from acan_data.video.scaling import Scaling

_WINDOWS_IN_AN_ACTION, _SECONDS_IN_AN_ACTION = 3, 5
_LAST_MOMENT = 0.5
"""Motion that was seen within these seconds of the footage's end lasts until then."""
_MOST_PIXELS_HELD = 130 * 1920 * 1080
"""Past 400 MB, the frames that wait for their event to end are thinned out."""
_ASPECT, _LEAST_CROP, _LARGEST_CROP = 4 / 3, 48, 0.6
"""A crop's width over its height, its least height in pixels, and the most that it has of the picture's height."""


@dataclass(frozen=True)
class EventRules:
    windows: Windows
    region: Box | None = None
    """Only motion within it counts."""
    keeps_actions_whole: bool = True
    """A short event is most likely one action, and a part of an action is easily taken for another."""

    @property
    def longest_whole(self) -> float:
        if not self.keeps_actions_whole:
            return 0
        return max(_WINDOWS_IN_AN_ACTION * self.windows.seconds, _SECONDS_IN_AN_ACTION)


def events_in(footage: Footage, rules: EventRules, scaling: Scaling) -> Iterator[Piece]:
    """Each as soon as it ends. A long one comes in windows, while it lasts."""
    cutter, changes, step, sampled = _Cutter(footage, rules, scaling), Changes(), [], -math.inf
    tracker = cutter.tracker
    for shown in footage:
        cutter.hold(shown)
        step.append(shown.frame)
        if shown.start >= sampled + STEP - 1e-6:
            change, step, sampled = changes(step, shown.start), [], shown.start
            if rules.region and tracker.watched is None:
                tracker.watched = cutter.places_within(rules.region, change.picture[1].shape)
            yield from cutter.pieces(tracker.add(change), shown.start)
        if shown.ends_a_stretch:
            yield from cutter.pieces(tracker.finish(), math.inf)
            changes, step, sampled = Changes(changes.shape), [], -math.inf


class _Cutter:
    """Holds the recent frames at their full size, because where to crop them is known only afterwards."""

    def __init__(self, footage: Footage, rules: EventRules, scaling: Scaling) -> None:
        self.found, self.rules, self.scaling = footage.found, rules, scaling
        self.tracker, self.held = Tracker(), list[Shown]()

    def hold(self, shown: Shown) -> None:
        self.held.append(shown)
        if len(self.held) > min(max(_MOST_PIXELS_HELD // (shown.frame.height * shown.frame.width), 16), MOST_FRAMES):
            at = min(range(len(self.held) - 2), key=lambda at: self.held[at + 1].stop - self.held[at].start)
            self.held[at : at + 2] = [self.held[at]._replace(stop=self.held[at + 1].stop)]

    def pieces(self, ended: Iterable[Track], now: float) -> Iterator[Piece]:
        for track in ended:
            yield from self._windows(track)
            yield self._piece(track, math.inf)
        for track in self.tracker.tracks:
            yield from self._windows(track) if track.is_certain else ()
        earliest = self.tracker.earliest(now)
        self.held = [shown for shown in self.held if shown.stop > earliest]

    def places_within(self, region: Box, shape: tuple[int, ...]) -> np.ndarray:
        whole = self._in_pixels(Box(0, 0, 1, 1))
        if region.left >= whole.right or region.top >= whole.bottom:
            raise VideoError(f"is {whole.right} x {whole.bottom} pixels, and the region lies outside that")
        places = (Box(x, y, x + 1, y + 1).scaled(1 / shape[1], 1 / shape[0]) for y, x in np.ndindex(shape))
        return np.reshape([self._in_pixels(place).gap_to(region) < 0 for place in places], shape)

    def _windows(self, track: Track) -> Iterator[Piece]:
        """A remainder under half a window joins the last one."""
        length = self.rules.windows.seconds
        if track.cut_until is not None or track.stop - track.start > self.rules.longest_whole:
            while track.stop - track.start > 1.5 * length:
                yield self._piece(track, track.start + length)

    def _piece(self, track: Track, until: float) -> Piece:
        start, stop = track.start, min(until, track.stop + 2e-3)
        if math.isinf(until) and self.held[-1].ends_a_stretch and self.held[-1].start - stop < _LAST_MOMENT:
            stop = math.inf
        frames = [each for each in self.held if each.stop > start + 1e-3 and each.start < stop - 1e-3] or self.held[-1:]
        seen = [each for each in track.sightings if each.start <= stop and start <= each.stop] or track.sightings
        track.cut_until = frames[-1].stop
        track.sightings = [each for each in track.sightings[:-1] if each.stop > track.cut_until] + track.sightings[-1:]

        rows, columns = track.before[1].shape
        box, first = Box.around(each.box for each in seen).scaled(1 / columns, 1 / rows), frames[0].frame
        crop, width = self._crop(box), first.width * self.found.pixel_shape
        shape = self.scaling.shape(round(first.height * crop.height), round(width * crop.width), False)
        convert = Converter(*shape, orientation_of(first), "rgb24" if self.found.codec == IN_MEMORY else None, crop)
        durations = [each.stop - each.start for each in frames]
        spot = {"track": track.number, "box": self._in_pixels(box), "first_frame": content_of([first])}
        return Piece(
            WHOLE,
            True,
            round(frames[0].start, 3),
            round(frames[-1].stop, 3),
            evened([convert(each.frame) for each in frames], durations),
            sum(durations),
            ends_a_stretch=math.isinf(until),
            spot=Spot.model_validate(spot),
        )

    def _crop(self, box: Box) -> Box:
        """The part of the picture that the motion fills as it fills the source's clips. Both are in shares."""
        frame = self.held[-1].frame
        width, height = float(frame.width * self.found.pixel_shape), frame.height
        aspect = 1 / _ASPECT if orientation_of(frame)[1] else _ASPECT
        side = max(max(box.height * height, box.width * width / aspect) / self.rules.windows.fill, _LEAST_CROP)
        if side > _LARGEST_CROP * min(height, width / aspect):
            return Box(0, 0, 1, 1)
        across, down = side * aspect / width, side / height
        left = min(max((box.left + box.right - across) / 2, 0), 1 - across)
        top = min(max((box.top + box.bottom - down) / 2, 0), 1 - down)
        return Box(left, top, left + across, top + down)

    def _in_pixels(self, box: Box) -> Box:
        """From shares of the picture as it is stored, to pixels of it as a player shows it."""
        frame = self.held[-1].frame
        shown = upright(box, float(frame.width * self.found.pixel_shape), frame.height, orientation_of(frame))
        return Box(*map(round, shown))
