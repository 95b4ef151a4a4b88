"""Footage that is not a file: frames in memory, and a stream from a pipe."""

import math
import time
from collections.abc import Iterable, Iterator, Sized
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.system.pipes import DrainedPipe
from acan_data.video.containers import open_pipe
from acan_data.video.footage import Footage, Stamped
from acan_data.video.start_times import stated_start
from acan_data.video.survey import HALF_AN_MPEG_CLOCK, MAX_FRAMES, Survey

IN_MEMORY = "arrays"
"""What a survey gives as the codec of such frames."""


class ArrayFootage(Footage):
    """RGB or grey uint8 pictures at a steady rate. Unless they have a length, they count as an endless recording."""

    def __init__(self, pictures: Iterable[Any], rate: float) -> None:
        count = len(pictures) if isinstance(pictures, Sized) else MAX_FRAMES
        super().__init__(Path(), Survey(0, IN_MEMORY, 0, 0, Fraction(1), count, Fraction(rate), count / rate, 1 / rate))
        self.pictures = pictures

    def _stamped(self) -> Iterator[Stamped]:
        for number, picture in enumerate(map(np.asarray, self.pictures)):
            if (
                picture.dtype != np.uint8
                or picture.ndim < 2
                or picture.shape[2:] not in ((), (3,))
                or min(picture.shape[:2]) < 8
            ):
                raise VideoError(
                    f"has a frame of type {picture.dtype} and shape {picture.shape}. "
                    "Each must be uint8 RGB, with the shape (height, width, 3)"
                )
            rgb = picture if picture.ndim == 3 else np.stack([picture] * 3, -1)
            # A copy, because a camera's library may fill the same array again.
            yield av.VideoFrame.from_ndarray(np.array(rgb, order="C"), format="rgb24"), number * self.found.step


class PipedFootage(Footage):
    """It cannot be surveyed ahead, so all that is known of it comes from its header."""

    def __init__(self, pipe: DrainedPipe) -> None:
        self.pipe, self.container = pipe, open_pipe(pipe)
        if not (streams := [each for each in self.container.streams.video if each.codec_context]):
            raise VideoError("has no video stream")
        stream = max(streams, key=lambda each: each.codec_context.width * each.codec_context.height)
        codec, rate = stream.codec_context, Fraction(stream.average_rate or stream.guessed_rate or 30)
        found = Survey(
            *(stream.index, codec.name, codec.height, codec.width),
            pixel_shape=Fraction(stream.sample_aspect_ratio or 1),
            packets=MAX_FRAMES,
            rate=rate,
            seconds=math.inf,
            step=float(1 / rate),
            first_stamp=math.inf,  # Its clock may have run for hours, so only the frames that are lost count.
            longest_gap=HALF_AN_MPEG_CLOCK if self.container.format.name in ("mpeg", "mpegts") else math.inf,
            began=stated_start(self.container),
        )
        super().__init__(Path("-"), found)

    @property
    def delay(self) -> float | None:
        """None for a file that is piped in, which arrives much faster than it plays."""
        is_live = not self.pipe.was_full and self.pipe.arrival - self.pipe.first_arrival > self.reached / 2
        return self._waited() if is_live else None

    def _waited(self) -> float:
        return time.monotonic() - self.pipe.arrival

    def _stamped(self) -> Iterator[Stamped]:
        with self.container:
            yield from self._stamped_in(self.container)
