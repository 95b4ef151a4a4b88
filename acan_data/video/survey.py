"""One quick pass over a file's packets, without decoding: which track is the video, and is it whole and in bounds."""

import math
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from acan_data.errors import VideoError
from acan_data.video import stills
from acan_data.video.breaks import holes_in, joins_in
from acan_data.video.containers import indexed_times, open_video
from acan_data.video.start_times import stated_start
from acan_data.video.tracks import Track, read_tracks
from acan_data.video.truncation import has_unread_fragments, lacks_its_index, looks_cut

MAX_BYTES = 512 * 2**30
MAX_HOURS = 25
"""A day's file, on the day that the clocks go back."""
MAX_FRAMES = MAX_HOURS * 3600 * 120
MAX_SIDE = 8192
_TIMED_FROM_ZERO = ("asf", "matroska")
HALF_AN_MPEG_CLOCK = 2**32 / 90_000


@dataclass(frozen=True)
class Survey:
    track: int
    codec: str
    height: int
    width: int
    pixel_shape: Fraction
    """Width over height."""
    packets: int
    """About as many as there are frames. Only decoding can count those."""
    rate: Fraction
    seconds: float
    step: float
    """The usual seconds from a frame to the next."""
    is_rate_known: bool = True
    """If not, it is a folder of frames, and its seconds are only nominal."""
    first_stamp: float = 0
    longest_gap: float = math.inf
    """A clock that wraps cannot tell a longer step forwards from a step back."""
    joins: frozenset[float] = frozenset()
    """The timestamps at which another recording was appended. No time passes in the jump to one."""
    holes: frozenset[int] = frozenset()
    """The packets, by number, that are damaged or that follow missing data."""
    has_a_seam: bool = False
    """A transport stream's packet counters jump. Only decoding tells whether a frame suffered there."""
    is_cut: bool = False
    other_tracks: int = 0
    """Further moving pictures in the file, which are not used."""
    keeps_patched_frames: bool = False
    """Frames in which the decoder papered over a fault count as sound, as they do for all who use a benchmark."""
    numbers_frames: bool = False
    """Each decoded frame carries the number of its packet, as `frame.opaque[0]`."""
    began: datetime | None = None
    """When the recording started, if the file says so."""


def survey(path: Path, rate: float | None = None) -> Survey:
    """`rate` is the frames a second of a folder of frames."""
    if path.is_dir():
        return _survey_stills(path, rate)
    if path.stat().st_size > MAX_BYTES:
        raise VideoError(f"is larger than the limit of {MAX_BYTES // 2**30} GiB")
    with path.open("rb") as file:
        if lacks_its_index(file):
            raise VideoError("is cut off before its index, without which no frame of an MP4 can be read")
        with open_video(path) as container:
            found = _survey_file(container, file)
    if max(found.height, found.width) > MAX_SIDE:
        raise VideoError(f"is {found.width} x {found.height}, past the limit of {MAX_SIDE} pixels a side")
    if found.packets > MAX_FRAMES or found.seconds > MAX_HOURS * 3600 + 1:
        raise VideoError(f"is longer than the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames; cut it up")
    return found


def _survey_file(container: InputContainer, file: BinaryIO) -> Survey:
    kind = container.format.name.partition(",")[0]
    tracks, first, last = read_tracks(container, MAX_FRAMES + 1)
    track, *others = _moving_tracks(tracks)
    if len(track) == 1 and (kind in ("gif", "apng") or kind.endswith("_pipe")):
        raise VideoError("is a still picture")

    promised, reached = (container.duration or 0) / av.time_base, last - (0 if kind in _TIMED_FROM_ZERO else first)
    if kind == "avi":  # FFmpeg shortens an AVI's duration to fit the file, but not its frame count.
        promised, reached = float(track.stream.frames * (track.stream.time_base or 0)), max(track.times, default=0)
    # Most decoders just end early on a cut file. A clock alone proves nothing, so the bytes have to agree.
    ends_early = promised - max(reached, 0) > max(3.5 * track.step, 0.1) and looks_cut(file, kind)

    joins, shape = joins_in(track, file, kind), Fraction(track.stream.sample_aspect_ratio or 1)
    longest_gap = HALF_AN_MPEG_CLOCK if kind in ("mpeg", "mpegts") else math.inf
    index = [entry.pos for entry in track.stream.index_entries] if indexed_times(container) else []
    return Survey(
        track.stream.index,
        track.stream.codec_context.name,
        *track.size,
        pixel_shape=shape if abs(shape - 1) > 0.01 else Fraction(1),
        packets=len(track),
        rate=track.rate,
        seconds=track.seconds(joins, longest_gap),
        step=track.step,
        first_stamp=float(next(iter(track.times), 0)),
        longest_gap=longest_gap,
        joins=joins,
        holes=holes_in(track, file, kind, joins, index),
        has_a_seam=bool(track.corrupt),
        is_cut=ends_early or (kind == "mov" and has_unread_fragments(file)),
        other_tracks=len(others),
        began=stated_start(container, Path(file.name)),
    )


def _survey_stills(folder: Path, given_rate: float | None) -> Survey:
    if not (count := len(stills.frame_files(folder))):
        raise VideoError("is a folder, but not one of numbered frames")
    if (first := next(filter(None, stills.frames(folder)), None)) is None:
        raise VideoError("has no frame that can be decoded")
    rate = Fraction(given_rate or stills.NOMINAL_RATE).limit_denominator(1001)
    seconds, step = float(count / rate), float(1 / rate)
    return Survey(0, "stills", first.height, first.width, Fraction(1), count, rate, seconds, step, bool(given_rate))


def _moving_tracks(tracks: list[Track]) -> list[Track]:
    """The largest first. A cover or a strip of thumbnails has few frames, and is left out."""
    if not tracks:
        raise VideoError("has no video stream, or is cut off")
    most = max(map(len, tracks))
    moving = (track for track in tracks if len(track) > max(most / 4, most > 1))
    return sorted(moving, key=lambda track: -math.prod(track.size))
