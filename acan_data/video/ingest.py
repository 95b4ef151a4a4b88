"""Any video file in, a checked MP4 out: copied where that gives exact seeks, re-encoded where it does not."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.spans import WHOLE, Span
from acan_data.video.decode import as_rgb, open_reader
from acan_data.video.encode import encode_losslessly
from acan_data.video.footage import decoding_explained
from acan_data.video.pictures import content_of
from acan_data.video.pieces import MOST_FRAMES, Piece, pieces
from acan_data.video.remux import COPYABLE_CODECS, remux
from acan_data.video.scaling import DEFAULT_SCALING, Scaling
from acan_data.video.scan import Scan, sample, scan
from acan_data.video.survey import Survey, survey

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
    span: Span
    start: float
    stop: float
    """In seconds of the original."""


def ingest(path: Path, scaling: Scaling = DEFAULT_SCALING) -> Video:
    """The whole video as one clip."""
    with decoding_explained():
        return next(ingest_spans(path, survey(path), [WHOLE], scaling))


def ingest_spans(path: Path, found: Survey, spans: Sequence[Span], scaling: Scaling) -> Iterator[Video]:
    """A clip for each span that holds a frame."""
    with decoding_explained():
        if list(spans) == [WHOLE] and (copy := _copied(path, found, scaling)):
            yield copy
        else:
            yield from map(_reencoded, pieces(path, found, spans, scaling))


def _copied(path: Path, found: Survey, scaling: Scaling) -> Video | None:
    fits = found.packets <= MOST_FRAMES and min(found.height, found.width) <= scaling.kept_up_to
    if fits and found.codec in COPYABLE_CODECS and found.pixel_shape == 1 and (source := scan(path, found)).is_plain:
        with suppress(av.FFmpegError, VideoError, ValueError):
            mp4 = remux(path, found.track, found.rate)
            if scan(mp4, replace(found, track=0)).content == source.content:
                return _checked(mp4, source)
    return None


def _reencoded(piece: Piece) -> Video:
    """Our own encoding seeks exactly, so it needs none of a copy's checks."""
    pictures, first = piece.pictures, piece.pictures[0]
    content, mp4 = content_of(pictures), encode_losslessly(pictures, piece.rate)
    return Video(mp4, len(pictures), first.height, first.width, True, content, piece.span, piece.start, piece.stop)


def _checked(mp4: bytes, source: Scan) -> Video:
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
            truth = source.samples.get(position)
            if truth is not None and np.abs(sample(frame) - truth).mean() > _LEVELS_OF_ROUNDING:
                raise VideoError("has other colours as a copy")
        for position in _probes(source.frames, reader.get_key_indices()):
            frame = as_rgb(reader[position])
            if zlib.crc32(frame.tobytes()) != in_order[position]:
                raise VideoError(f"gives the wrong frame after a seek to frame {position}")
    except (DECORDError, RuntimeError, StopIteration) as error:
        raise VideoError(f"cannot be read by decord ({error})") from None
    height, width, _ = frame.shape
    return Video(mp4, source.frames, height, width, False, source.content, WHOLE, 0, source.seconds)


def _probes(frames: int, keyframes: list[int]) -> list[int]:
    """Seeks go wrong next to keyframes. Going backwards makes each probe a real seek."""
    near_keyframes = {key + step for key in keyframes for step in (-1, 0, 1)}
    spread = set(np.linspace(0, frames - 1, _SEEK_PROBES).round().astype(int).tolist())
    return sorted((position for position in near_keyframes | spread if 0 <= position < frames), reverse=True)
