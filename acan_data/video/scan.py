"""One sequential decode by PyAV, which is the truth about a video's frames."""

import hashlib
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.video.containers import frames, open_video, video_track
from acan_data.video.survey import Survey, survey

UPRIGHT = (1, 0, 0, 1)
_FRAMES_A_SAMPLE, _SAMPLE_SIDE = 8, 16


@dataclass(frozen=True)
class Scan:
    track: int
    frames: int
    height: int
    width: int
    """In square pixels."""
    square_pixels: bool
    rate: Fraction
    codec: str
    pixel_format: str
    orientation: tuple[int, ...]
    """The signs of the display matrix's rotating part, row by row."""
    resizes: bool
    digest: str
    samples: dict[int, np.ndarray]
    """By frame number, the `sample` of some frames."""


def scan(video: Path | bytes) -> Scan:
    """Decode every frame of a file, or of an MP4 of ours. Refuses a file that is cut off or past the limits."""
    found = survey(video) if isinstance(video, Path) else Survey(track=0, has_a_seam=False)
    with open_video(video) as container:
        stream = video_track(container, found.track)
        if found.has_a_seam:
            stream.codec_context.options = {"err_detect": "explode"}  # Or the decoder would paper over a loss.
        digest, shapes, samples, first, count = hashlib.sha256(), set(), {}, None, 0
        for frame in frames(container, stream):
            if found.has_a_seam and frame.is_corrupt:
                raise VideoError("is cut off or damaged")
            if count % _FRAMES_A_SAMPLE == 0:
                samples[count] = sample(frame.to_ndarray(format="rgb24", threads=1))
            shapes.add((frame.height, frame.width))
            digest.update(_pixels(frame))
            first, count = first or frame, count + 1
        if first is None:
            raise VideoError("has no frames")
        width = round(first.width * (stream.sample_aspect_ratio or 1))
        return Scan(
            track=found.track,
            frames=count,
            height=first.height,
            width=width,
            square_pixels=abs(width - first.width) <= first.width / 100,
            rate=Fraction(stream.average_rate or stream.guessed_rate or 30).limit_denominator(1001) or Fraction(1),
            codec=stream.codec_context.name,
            pixel_format=first.format.name,
            orientation=_orientation(first),
            resizes=len(shapes) > 1,
            digest=digest.hexdigest(),
            samples=samples,
        )


def sample(picture: np.ndarray) -> np.ndarray:
    """A grid of an RGB picture's pixels: enough to show a wrong range or colour matrix."""
    down, across = (max(side // _SAMPLE_SIDE, 1) for side in picture.shape[:2])
    return picture[down // 2 :: down, across // 2 :: across].astype(np.int16)


def _pixels(frame: av.VideoFrame) -> bytes:
    if frame.format.name not in ("yuv420p", "yuvj420p"):
        return frame.to_ndarray(format="rgb24", threads=1).tobytes()
    planes = (
        np.frombuffer(bytes(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes
    )
    return b"".join(plane.tobytes() for plane in planes)


def _orientation(frame: av.VideoFrame) -> tuple[int, ...]:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return UPRIGHT
    turning = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
    return tuple(round(value / max(abs(turning).max(), 1)) for value in turning)
