"""Spans of a video as pictures, from one pass over it. Building and predicting share it, and so see the same."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av

from acan_data.spans import WHOLE, Span
from acan_data.video.footage import timed_frames
from acan_data.video.pictures import Converter, orientation_of
from acan_data.video.scaling import Scaling
from acan_data.video.survey import Survey

MOST_FRAMES = 2000
"""A longer clip keeps every second frame, or every fourth, so that its memory has a bound."""


@dataclass
class Piece:
    span: Span
    start: float
    stop: float
    """In seconds."""
    rate: Fraction
    pictures: list[av.VideoFrame] = field(default_factory=list)
    _seen: int = 0
    _stride: int = 1

    def wants_next_frame(self) -> bool:
        if len(self.pictures) == MOST_FRAMES and self._seen % self._stride == 0:
            self.pictures, self._stride, self.rate = self.pictures[::2], 2 * self._stride, self.rate / 2
        self._seen += 1
        return (self._seen - 1) % self._stride == 0


def pieces(path: Path, found: Survey, spans: Sequence[Span], scaling: Scaling) -> Iterator[Piece]:
    """Each as soon as it is complete. The spans share a unit and may overlap; one that holds no frame gives none."""
    waiting, in_frames = deque(sorted(set(spans))), spans[0].in_frames
    is_short_and_whole = list(spans) == [WHOLE] and found.packets <= MOST_FRAMES
    begun: list[Piece] = []
    for number, (frame, time) in enumerate(timed_frames(path, found)):
        if number == 0:
            shape = scaling.shape(frame.height, round(frame.width * found.pixel_shape), is_short_and_whole)
            convert = Converter(*shape, orientation_of(frame))
        now = number if in_frames else time + found.step / 4  # Timestamps are rounded, and may be a little early.
        yield from (_ended(piece, time) for piece in begun if now >= piece.span.stop)
        begun = [piece for piece in begun if now < piece.span.stop]
        while waiting and waiting[0].start <= now:
            if now < (span := waiting.popleft()).stop:
                begun.append(Piece(span, time if in_frames else span.start, time, found.rate))
        if not (waiting or begun):
            return
        if takers := [piece for piece in begun if piece.wants_next_frame()]:
            picture = convert(frame)
            for piece in takers:
                piece.pictures.append(picture)
    yield from (_ended(piece, time + found.step) for piece in begun)


def _ended(piece: Piece, time: float) -> Piece:
    is_on_time = not piece.span.in_frames and piece.span.stop < time + 0.01
    piece.start, piece.stop = round(piece.start, 3), round(piece.span.stop if is_on_time else time, 3)
    return piece
