"""Stretches of a video: those that a list names, and the windows that a long one is cut into."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import median
from typing import NamedTuple, Self

from pydantic import BaseModel, Field

from acan_data.errors import AcanError

SHORTEST_WINDOW, _USUAL_FILL = 0.1, 0.7
OVERRUN_SECONDS = 1
"""How far a segment may run past its video's end, since people round a last stop up."""


def checked_rate(fps: float | None) -> float | None:
    if fps is not None and not 0.01 <= fps <= 1000:
        raise AcanError(f"A frame rate is from 0.01 to 1000, not {fps}.")
    return None if fps is None else float(fps)


def later(time: datetime, seconds: float) -> datetime:
    """By the time that passes. Python's own sum goes by the clock on the wall, which may be put back meanwhile."""
    if time.tzinfo is None:
        return time + timedelta(seconds=seconds)
    return (time.astimezone(UTC) + timedelta(seconds=seconds)).astimezone(time.tzinfo)


class Span(NamedTuple):
    """From `start` up to but not including `stop`, both counted from the video's first frame."""

    start: float = 0
    stop: float = math.inf
    in_frames: bool = False

    def __str__(self) -> str:
        stop = "its end" if math.isinf(self.stop) else f"{self.stop:.10g}"
        return f"frames {self.start:.10g} to {stop}" if self.in_frames else f"seconds {self.start:.10g} to {stop}"


WHOLE = Span()


class Pace(NamedTuple):
    """A clip's evenly spaced frames, and how long they play."""

    frames: int
    seconds: float


class Spot(BaseModel, frozen=True):
    """Where an event lies in its recording."""

    track: int
    """The windows of one long event share it."""
    box: tuple[int, int, int, int]
    """Around its motion: left, top, right and bottom, in pixels."""
    first_frame: str
    """A digest of the whole picture at its start, by which its recording is recognised."""
    file: str = ""
    """In a dataset: a digest that tells its file from others of the same name."""
    file_seconds: float = 0


class Windows(BaseModel, frozen=True):
    """A video longer than `above` seconds is cut into windows of `seconds`."""

    seconds: float = Field(default=3, ge=SHORTEST_WINDOW)
    above: float = 30
    fill: float = Field(default=_USUAL_FILL, gt=0, le=1, exclude_if=lambda share: share == _USUAL_FILL)
    """How much of the picture's side the motion spans in the source's clips. A small event is cropped to the same."""

    @classmethod
    def of(cls, seconds: float) -> Self:
        if not SHORTEST_WINDOW <= seconds <= 1e6:
            raise AcanError(f"A window takes from 0.1 to a million seconds, not {seconds}.")
        return cls(seconds=float(seconds), above=1.5 * float(seconds))

    @classmethod
    def like(cls, lengths: Sequence[float]) -> Self:
        """As long as the usual one of these clips. What is no longer than one of them, within reason, stays whole."""
        if not lengths:
            return cls()
        usual = max(round(median(lengths), 1), SHORTEST_WINDOW)
        return cls(seconds=usual, above=round(min(max(2 * usual, 1.1 * max(lengths)), 10 * usual), 3))

    def length_for(self, span: Span, seconds: float, step: float) -> float | None:
        """Of the windows of a span of a video of `seconds`, with a frame every `step`. None if it stays whole."""
        unit = step if span.in_frames else 1
        return self.seconds if min(span.stop * unit, seconds) - span.start * unit > self.above else None
