"""One sequential decode by PyAV, which is the truth about a video's frames."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from io import BytesIO
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.errors import VideoError

MAX_BYTES = 16 * 2**30
MAX_MINUTES = 30
MAX_FRAMES = MAX_MINUTES * 60 * 120
MAX_SIDE = 8192

# Playlists and image sequences are left out: they make FFmpeg open other files or addresses.
_CONTAINERS = "avi,mov,matroska,mpegts,mpeg,flv,asf,ogg,mxf,dv,m4v"
UPRIGHT = (1, 0, 0, 1)


@dataclass(frozen=True)
class Scan:
    frames: int
    height: int
    width: int
    rate: Fraction
    codec: str
    pixel_format: str
    orientation: tuple[int, ...]
    """The signs of the display matrix's rotating part, row by row."""
    resizes: bool
    digest: str


def open_video(video: Path | bytes) -> InputContainer:
    # An absolute path cannot be mistaken for a protocol, as "clip:1.mp4" would be.
    source = BytesIO(video) if isinstance(video, bytes) else str(video.absolute())
    return av.open(source, "r", metadata_errors="ignore", container_options={"format_whitelist": _CONTAINERS})


def video_stream(container: InputContainer) -> VideoStream:
    stream = container.streams.best("video")
    if not isinstance(stream, VideoStream) or stream.codec_context is None:
        raise VideoError("has no video stream, or is cut off")
    stream.codec_context.thread_count = 1  # Videos are decoded side by side, one a core.
    return stream


def scan(video: Path | bytes) -> Scan:
    """Decode every frame. Refuses a video that is cut off or past the limits."""
    if isinstance(video, Path) and video.stat().st_size > MAX_BYTES:
        raise VideoError(f"is larger than the limit of {MAX_BYTES // 2**30} GiB")
    with open_video(video) as container:
        stream = video_stream(container)
        _check_limits(stream, (container.duration or 0) / av.time_base, stream.frames)
        digest, shapes, frames = hashlib.sha256(), set(), 0
        for frames, frame in enumerate(_whole_video(container, stream), start=1):
            if frames == 1:
                first = frame
            _check_limits(stream, 0, frames)
            shapes.add((frame.height, frame.width))
            digest.update(_pixels(frame))
        if not frames:
            raise VideoError("has no frames")
        return Scan(
            frames=frames,
            height=first.height,
            width=first.width,
            rate=Fraction(stream.average_rate or stream.guessed_rate or 30).limit_denominator(1001) or Fraction(1),
            codec=stream.codec_context.name,
            pixel_format=first.format.name,
            orientation=_orientation(first),
            resizes=len(shapes) > 1,
            digest=digest.hexdigest(),
        )


def _check_limits(stream: VideoStream, seconds: float, frames: int) -> None:
    if max(stream.height, stream.width) > MAX_SIDE:
        raise VideoError(f"is {stream.width} x {stream.height}, past the limit of {MAX_SIDE} pixels a side")
    if seconds > MAX_MINUTES * 60 or frames > MAX_FRAMES:
        raise VideoError(f"is longer than the limit of {MAX_MINUTES} minutes or {MAX_FRAMES:,} frames; cut it up")


def _whole_video(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    """Most decoders just end early on a cut-off file, so compare the last packet with the header's length."""
    is_avi = container.format.name == "avi"
    reached, longest_packet = 0.0, 0.0
    for packet in container.demux():
        is_video = packet.stream.index == stream.index
        if is_video and packet.is_corrupt:
            raise VideoError("is cut off or damaged")
        start = packet.dts if is_avi or packet.pts is None else packet.pts
        if start is not None and (is_video or not is_avi):
            duration = float((packet.duration or 0) * packet.time_base)
            reached = max(reached, float(start * packet.time_base) + duration)
            longest_packet = max(longest_packet, duration if is_video else 0)
        if is_video:
            yield from stream.decode(packet)
    # FFmpeg shortens an AVI's duration to fit the file, but not its frame count.
    promised = float(stream.frames * (stream.time_base or 0)) if is_avi else (container.duration or 0) / av.time_base
    if promised - reached > max(2.5 * longest_packet, 0.1):
        raise VideoError(f"is cut off: it ends after {reached:.1f} of {promised:.1f} seconds")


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
