"""Spans of a video as pictures, from one pass over it. Building and predicting share it, and so see the same."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial

import av

from acan_data.spans import WHOLE, Span, Spot, Windows
from acan_data.video.footage import Footage, Shown
from acan_data.video.live import IN_MEMORY
from acan_data.video.pacing import evenly_paced
from acan_data.video.pictures import Converter, in_one_range, orientation_of
from acan_data.video.scaling import Scaling
from acan_data.video.thermal import in_eight_bits

MOST_FRAMES = 2000
"""A longer clip keeps every second frame, or every fourth, so that its memory has a bound."""
_SLOW_FRAME = 0.15
"""A frame that lasts longer than these seconds also counts in a piece that begins while it shows."""


@dataclass(frozen=True)
class Piece:
    span: Span
    """What was asked for."""
    is_window: bool
    start: float
    stop: float
    """In seconds of the recording."""
    pictures: list[av.VideoFrame]
    """Evenly spaced in time."""
    seconds: float
    """How long they play, which leaves out any pause."""
    ends_a_stretch: bool = False
    """No piece of its span follows it directly."""
    spot: Spot | None = None
    """Only an event has one."""

    def rate(self, stated: Fraction) -> Fraction:
        """The video's `stated` rate, unless this piece of it plays at quite another."""
        own = Fraction(len(self.pictures) / self.seconds).limit_denominator(1001)
        return stated if 0.8 < own / stated < 1.25 else own or Fraction(1, 1001)


def pieces(footage: Footage, spans: Sequence[Span], scaling: Scaling, windows: Windows | None) -> Iterator[Piece]:
    """Each as soon as it is complete. The spans share a unit and may overlap; one that holds no frame gives none.

    With `windows`, a long span gives several pieces, none of which reaches across a pause or a loss.
    """
    found, waiting, begun = footage.found, deque(sorted(set(spans))), list[_Cutter]()
    lengths = {span: windows.length_for(span, found.seconds, found.step) if windows else None for span in spans}
    is_short_and_whole = lengths == {WHOLE: None} and found.packets <= MOST_FRAMES
    for number, shown in enumerate(footage):
        if number == 0:
            shape = scaling.shape(shown.frame.height, round(shown.frame.width * found.pixel_shape), is_short_and_whole)
            convert = Converter(*shape, orientation_of(shown.frame), "rgb24" if found.codec == IN_MEMORY else None)
        # Timestamps are rounded, and may be a little early.
        now = shown.start + min(found.step, shown.stop - shown.start) / 4
        frame = _Frame(shown, now, max(now, shown.stop - _SLOW_FRAME), cache(partial(convert, shown.frame)))
        first, last = (number, number) if spans[0].in_frames else (frame.first, frame.last)

        yield from (piece for cutter in begun if first >= cutter.span.stop for piece in cutter.finish())
        begun = [cutter for cutter in begun if first < cutter.span.stop]
        while waiting and waiting[0].start <= last:
            if first < (span := waiting.popleft()).stop:
                begun.append(_Cutter(span, lengths[span]))
        if not (waiting or begun):
            return
        yield from (piece for cutter in begun for piece in cutter.add(frame))
    yield from (piece for cutter in begun for piece in cutter.finish())


def evened(pictures: list[av.VideoFrame], durations: Sequence[float]) -> list[av.VideoFrame]:
    """One piece's pictures in 8 bits, in one range of colours, and evenly spaced in time."""
    pictures = in_one_range(in_eight_bits(pictures))
    return [pictures[position] for position in evenly_paced(durations, MOST_FRAMES)]


@dataclass(frozen=True)
class _Frame:
    shown: Shown
    first: float
    last: float
    """It belongs to every piece that holds a moment from `first` to `last`."""
    picture: Callable[[], av.VideoFrame]


@dataclass
class _Gathering:
    """The pictures of one piece so far."""

    start: float
    stop: float = 0
    pictures: list[av.VideoFrame] = field(default_factory=list)
    durations: list[float] = field(default_factory=list)
    seen: int = 0
    stride: int = 1

    def add(self, frame: _Frame) -> None:
        """Adding the same frame again changes nothing."""
        if self.seen and frame.shown.stop == self.stop:
            return
        if len(self.pictures) == MOST_FRAMES and self.seen % self.stride == 0:
            self.durations = [sum(self.durations[at : at + 2]) for at in range(0, MOST_FRAMES, 2)]
            self.pictures, self.stride = self.pictures[::2], 2 * self.stride
        if self.seen % self.stride == 0:
            self.pictures.append(frame.picture())
            self.durations.append(0)
        self.durations[-1] += frame.shown.stop - (frame.shown.start if self.seen else self.start)
        self.seen, self.stop = self.seen + 1, frame.shown.stop

    def until(self, stop: float) -> "_Gathering":
        """A copy that ends no later than `stop`."""
        stop = stop if stop < self.stop + 0.01 else self.stop
        durations = [*self.durations[:-1], max(self.durations[-1] + stop - self.stop, 1e-3)]
        return replace(self, stop=stop, pictures=[*self.pictures], durations=durations)


class _Cutter:
    """Gathers one span's frames, whole or in windows of `length`.

    A remainder under half a window joins the last one. So a full window waits, and goes on growing too, until the
    next one is half full.
    """

    def __init__(self, span: Span, length: float | None) -> None:
        self.span, self.length = span, length
        self.start, self.stop = (-math.inf, math.inf) if span.in_frames else (span.start, span.stop)
        self.growing: list[_Gathering] = []
        self.full: _Gathering | None = None

    def add(self, frame: _Frame) -> Iterator[Piece]:
        if not self.growing:
            is_on_time = frame.shown.start - self.start < _SLOW_FRAME
            self.growing = [_Gathering(self.start if is_on_time else frame.shown.start)]
        while self.length:
            if self.full and min(frame.shown.stop, self.stop) > self.full.stop + self.length / 2 + 1e-6:
                yield self._piece(self.full)
                self.growing, self.full = self.growing[1:], None
            current = self.growing[0]
            if self.full or frame.last < (end := current.start + self.length) or end >= self.stop:
                break
            if frame.first < end or not current.seen:
                current.add(frame)
            self.full = replace(current.until(end), stop=end)
            self.growing.append(_Gathering(end))
        for gathering in self.growing:
            gathering.add(frame)
        if self.length and frame.shown.ends_a_stretch:
            yield from self.finish()
            self.start = -math.inf

    def finish(self) -> list[Piece]:
        last, self.growing, self.full = self.growing[:1], [], None
        return [replace(self._piece(gathering.until(self.stop)), ends_a_stretch=True) for gathering in last]

    def _piece(self, gathered: _Gathering) -> Piece:
        pictures = evened(gathered.pictures, gathered.durations)
        start, stop = round(gathered.start, 3), round(gathered.stop, 3)
        return Piece(self.span, bool(self.length), start, stop, pictures, sum(gathered.durations))
