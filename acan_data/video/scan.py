"""What a video's frames are like, for judging whether a copy of it is true."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import av
import numpy as np

from acan_data.video.footage import Footage, Shown
from acan_data.video.pacing import is_even
from acan_data.video.pictures import PLAIN_FORMATS, UPRIGHT, colours_of, content_of, orientation_of

_FRAMES_A_SAMPLE, _SAMPLE_SIDE = 8, 16


@dataclass(frozen=True)
class Scan:
    frames: int
    seconds: float
    is_plain: bool
    """Upright 8-bit 4:2:0 of the stated size and of one colour range, whole and at a steady rate."""
    content: str
    samples: dict[int, np.ndarray]
    """By frame number, the `sample` of some frames."""
    packet_numbers: Sequence[int] = ()
    """The packet that gave each frame."""


def scan(footage: Footage) -> Scan:
    durations, ends, numbers = list[float](), list[float](), list[int]()
    kinds, samples, size = set(), {}, (footage.found.height, footage.found.width)

    def noted(shown: Shown) -> av.VideoFrame:
        frame = shown.frame
        if len(durations) % _FRAMES_A_SAMPLE == 0:
            samples[len(durations)] = sample(frame.to_ndarray(format="rgb24", threads=1))
        is_plain = frame.format.name in PLAIN_FORMATS and (bool(durations) or orientation_of(frame) == UPRIGHT)
        kinds.add(colours_of(frame) if is_plain and (frame.height, frame.width) == size else None)
        durations.append(shown.stop - shown.start)
        ends.append(shown.stop)
        numbers.extend(cast(list[int], frame.opaque or []))
        return frame

    content = content_of(map(noted, footage))
    is_unbroken = not footage.lost and ends[-1] - sum(durations) < 0.01
    is_plain = len(kinds) == 1 and None not in kinds and is_unbroken and is_even(durations)
    return Scan(len(durations), round(ends[-1], 3), is_plain, content, samples, numbers)


def sample(picture: np.ndarray) -> np.ndarray:
    """A grid of an RGB picture's pixels: enough to show a wrong range or colour matrix."""
    down, across = (max(side // _SAMPLE_SIDE, 1) for side in picture.shape[:2])
    return picture[down // 2 :: down, across // 2 :: across].astype(np.int16)
