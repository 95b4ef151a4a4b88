"""Any video file in, a checked MP4 out: copied where that gives exact seeks, re-encoded where it does not."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.records import MAX_SHORT_SIDE
from acan_data.video.decode import as_rgb, open_reader
from acan_data.video.encode import reencode
from acan_data.video.remux import COPYABLE_CODECS, remux
from acan_data.video.scan import UPRIGHT, Scan, scan

_SEEK_PROBES = 6


@dataclass(frozen=True)
class Video:
    mp4: bytes
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str


def ingest(path: Path, short_side: int | None = MAX_SHORT_SIDE) -> Video:
    with decoding_explained():
        source = scan(path)
        if _can_copy(source, short_side):
            with suppress(av.FFmpegError, VideoError, ValueError):
                mp4 = remux(path, source.rate)
                if scan(mp4).digest == source.digest:
                    return _checked(mp4, source, reencoded=False)
        return _checked(reencode(path, source, short_side), source, reencoded=True)


@contextmanager
def decoding_explained() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise VideoError("does not exist") from None
    except (av.FFmpegError, OSError) as error:
        raise VideoError(f"cannot be decoded ({error.strerror})") from None


def _can_copy(source: Scan, short_side: int | None) -> bool:
    return (
        source.codec in COPYABLE_CODECS
        and source.pixel_format in ("yuv420p", "yuvj420p")
        and source.orientation == UPRIGHT
        and not source.resizes
        and (short_side is None or min(source.height, source.width) <= short_side)
    )


def _checked(mp4: bytes, source: Scan, reencoded: bool) -> Video:
    """Prove that decord, which training uses, finds every frame and lands on the right one when it seeks."""
    from decord._ffi.base import DECORDError

    try:
        reader = open_reader(mp4)
        if len(reader) != source.frames:
            raise VideoError(f"has {source.frames} frames, but decord finds {len(reader)}")
        in_order = [zlib.crc32(as_rgb(reader.next()).tobytes()) for _ in range(source.frames)]
        for position in _probes(source.frames, reader.get_key_indices()):
            frame = as_rgb(reader[position])
            if zlib.crc32(frame.tobytes()) != in_order[position]:
                raise VideoError(f"gives the wrong frame after a seek to frame {position}")
    except (DECORDError, RuntimeError, StopIteration) as error:
        raise VideoError(f"cannot be read by decord ({error})") from None
    height, width, _ = frame.shape
    return Video(mp4, source.frames, height, width, reencoded, source.digest[:32])


def _probes(frames: int, keyframes: list[int]) -> list[int]:
    """Seeks go wrong next to keyframes. Going backwards makes each probe a real seek."""
    near_keyframes = {key + step for key in keyframes for step in (-1, 0, 1)}
    spread = set(np.linspace(0, frames - 1, _SEEK_PROBES).round().astype(int).tolist())
    return sorted((position for position in near_keyframes | spread if 0 <= position < frames), reverse=True)
