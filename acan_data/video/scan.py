"""What a video's frames are like, for judging whether a copy of it is true."""

from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from acan_data.video.footage import timed_frames
from acan_data.video.pictures import PLAIN_FORMATS, UPRIGHT, content_of, orientation_of
from acan_data.video.survey import Survey

_FRAMES_A_SAMPLE, _SAMPLE_SIDE = 8, 16


@dataclass(frozen=True)
class Scan:
    frames: int
    seconds: float
    is_plain: bool
    """Upright 8-bit 4:2:0 of the stated size, which every reader shows alike."""
    content: str
    samples: dict[int, np.ndarray]
    """By frame number, the `sample` of some frames."""


def scan(video: Path | bytes, found: Survey) -> Scan:
    times: list[float] = []
    kinds, samples = set(), {}

    def noted(frame: av.VideoFrame, time: float) -> av.VideoFrame:
        if len(times) % _FRAMES_A_SAMPLE == 0:
            samples[len(times)] = sample(frame.to_ndarray(format="rgb24", threads=1))
        is_plain = frame.format.name in PLAIN_FORMATS and (bool(times) or orientation_of(frame) == UPRIGHT)
        kinds.add((frame.height, frame.width) if is_plain else None)
        times.append(time)
        return frame

    content = content_of(noted(*timed) for timed in timed_frames(video, found))
    return Scan(len(times), round(times[-1] + found.step, 3), kinds == {(found.height, found.width)}, content, samples)


def sample(picture: np.ndarray) -> np.ndarray:
    """A grid of an RGB picture's pixels: enough to show a wrong range or colour matrix."""
    down, across = (max(side // _SAMPLE_SIDE, 1) for side in picture.shape[:2])
    return picture[down // 2 :: down, across // 2 :: across].astype(np.int16)
