"""Any video file in, a checked MP4 out: copied where that gives exact seeks, re-encoded where it does not."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from acan_data.errors import VideoError
from acan_data.spans import WHOLE, Pace, Span, Spot, Windows
from acan_data.video.decode import decode_frames, overview_positions
from acan_data.video.encode import encode_losslessly
from acan_data.video.footage import Footage, decoding_explained
from acan_data.video.motion.clips import motion_in
from acan_data.video.motion.events import EventRules, events_in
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
    overview: np.ndarray
    """A few of its frames, in RGB."""
    frames: int
    height: int
    width: int
    reencoded: bool
    content: str
    start: float
    stop: float
    """In seconds of the original."""
    paused: float = 0
    """The seconds between those in which nothing was recorded."""
    span: Span = WHOLE
    """What was asked for."""
    is_window: bool = False
    still: bool | None = None
    """Whether nothing moves in it. Only windows are judged."""
    spot: Spot | None = None


def ingest_spans(
    footage: Footage, spans: Sequence[Span], scaling: Scaling, windows: Windows | None = None
) -> Iterator[Video]:
    """A clip for each span that holds a frame, or for each of its `windows`."""
    found = footage.found
    stays_whole = list(spans) == [WHOLE] and not (windows and windows.length_for(WHOLE, found.seconds, found.step))
    with decoding_explained():
        if stays_whole and (copy := _copied(footage.path, found, scaling)):
            yield copy
        else:
            yield from (_reencoded(piece, found.rate) for piece in pieces(footage, spans, scaling, windows))


def ingest_events(footage: Footage, rules: EventRules, scaling: Scaling) -> Iterator[Video]:
    with decoding_explained():
        yield from (_reencoded(piece, footage.found.rate) for piece in events_in(footage, rules, scaling))


def _copied(path: Path, found: Survey, scaling: Scaling) -> Video | None:
    fits = found.packets <= MOST_FRAMES and min(found.height, found.width) <= scaling.kept_up_to
    is_copyable = fits and found.codec in COPYABLE_CODECS and found.pixel_shape == 1
    if is_copyable and (source := scan(Footage(path, replace(found, numbers_frames=True)))).is_plain:
        with suppress(av.FFmpegError, VideoError, ValueError):
            overview = check_copy(mp4 := remux(path, found.track, found.rate, source.packet_numbers), source)
            return Video(
                mp4, overview, source.frames, found.height, found.width, False, source.content, 0, source.seconds
            )
    return None


def _reencoded(piece: Piece, stated_rate: Fraction) -> Video:
    """Our own encoding seeks exactly, so it needs none of a copy's checks."""
    pictures, mp4 = piece.pictures, encode_losslessly(piece.pictures, piece.rate(stated_rate), piece.is_window)
    return Video(
        mp4,
        decode_frames(mp4, overview_positions(len(pictures))),
        len(pictures),
        pictures[0].height,
        pictures[0].width,
        reencoded=True,
        content=content_of(pictures),
        start=piece.start,
        stop=piece.stop,
        paused=abs(round(piece.stop - piece.start - piece.seconds, 1)),
        span=piece.span,
        is_window=piece.is_window,
        still=not piece.spot and _is_still(piece) if piece.is_window else None,
        spot=piece.spot,
    )


def _is_still(piece: Piece) -> bool:
    pictures, pace = piece.pictures, Pace(len(piece.pictures), piece.seconds)
    return not motion_in(
        lambda places: [pictures[at] for at in places], pace, min(pictures[0].height, pictures[0].width)
    )
