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
from acan_data.video.scan import UPRIGHT, Scan, sample, scan

CRASHED = "crashes the decoder, or takes more memory than there is"
_SEEK_PROBES = 6
_LEVELS_OF_ROUNDING = 0.5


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
                mp4 = remux(path, source.track, source.rate)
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
    except VideoError:
        raise
    except Exception as error:  # Odd files make the decoders fail in odd ways, and each is that one file's fault.
        raise VideoError(f"cannot be decoded ({type(error).__name__}: {error})") from None


def _can_copy(source: Scan, short_side: int | None) -> bool:
    return (
        source.codec in COPYABLE_CODECS
        and source.pixel_format in ("yuv420p", "yuvj420p")
        and source.orientation == UPRIGHT
        and source.square_pixels
        and not source.resizes
        and (short_side is None or min(source.height, source.width) <= short_side)
    )


def _checked(mp4: bytes, source: Scan, reencoded: bool) -> Video:
    """Prove that decord, which training uses, finds every frame, lands on it in a seek, and sees a copy true."""
    from decord._ffi.base import DECORDError

    try:
        reader = open_reader(mp4)
        if len(reader) != source.frames:
            raise VideoError(f"has {source.frames} frames, but decord finds {len(reader)}")
        in_order = []
        for position in range(source.frames):
            frame = as_rgb(reader.next())
            in_order.append(zlib.crc32(frame.tobytes()))
            # A copy keeps the coded pixels, but may lose the range or matrix that its old container stated.
            truth = None if reencoded else source.samples.get(position)
            if truth is not None and np.abs(sample(frame) - truth).mean() > _LEVELS_OF_ROUNDING:
                raise VideoError("has other colours as a copy")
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
