"""Any video file in, a checked MP4 out: copied where that gives exact seeks, re-encoded where it does not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import av

from acan_data.errors import VideoError
from acan_data.spans import WHOLE, Span
from acan_data.video.encode import encode_losslessly
from acan_data.video.footage import decoding_explained
from acan_data.video.pictures import content_of
from acan_data.video.pieces import MOST_FRAMES, Piece, pieces
from acan_data.video.remux import COPYABLE_CODECS, remux
from acan_data.video.scaling import Scaling
from acan_data.video.scan import scan
from acan_data.video.seeks import check_copy
from acan_data.video.survey import Survey

CRASHED = "crashes the decoder, or takes more memory than there is"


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
                check_copy(mp4, source)
                return Video(
                    mp4, source.frames, found.height, found.width, False, source.content, WHOLE, 0, source.seconds
                )
    return None


def _reencoded(piece: Piece) -> Video:
    """Our own encoding seeks exactly, so it needs none of a copy's checks."""
    pictures, first = piece.pictures, piece.pictures[0]
    content, mp4 = content_of(pictures), encode_losslessly(pictures, piece.rate)
    return Video(mp4, len(pictures), first.height, first.width, True, content, piece.span, piece.start, piece.stop)
