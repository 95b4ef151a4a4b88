"""One pass by PyAV over a video's frames, which is the truth about them and about when each is shown."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, pairwise
from operator import itemgetter
from pathlib import Path
from time import time as wall_clock
from typing import NamedTuple

import av
from av.container import InputContainer

from acan_data.errors import VideoError
from acan_data.spans import Span
from acan_data.system.threads import chain_ahead
from acan_data.video import containers, stills
from acan_data.video.recovery import decoded
from acan_data.video.survey import Survey

_SHORTEST_PAUSE, _SLOWEST_PACE = 1.5, 60
"""In seconds between two frames."""
_LARGE_PICTURE = 720 * 576

Stamped = tuple[av.VideoFrame | None, float | None]
"""A frame, unless it is lost, and its time in the file, if it has one."""


@contextmanager
def decoding_explained(video: Path | None = None) -> Iterator[None]:
    """Turns a decoder's failure into a `VideoError`. Unless `video` is given, the caller adds which one it is."""
    try:
        yield
    except Exception as error:  # Odd files make the decoders fail in odd ways, and each is that one file's fault.
        raise VideoError(f"{video} {_reason(error)}." if video else _reason(error)) from None


def _reason(error: Exception) -> str:
    if isinstance(error, VideoError):
        return str(error)
    if isinstance(error, FileNotFoundError):
        return "does not exist"
    detail = error.strerror if isinstance(error, av.FFmpegError | OSError) else f"{type(error).__name__}: {error}"
    return f"cannot be decoded ({detail})"


class Shown(NamedTuple):
    """A frame, and the seconds from the recording's start at which a player shows it."""

    frame: av.VideoFrame
    start: float
    stop: float
    ends_a_stretch: bool
    """A pause, a loss or the end of the file comes next."""


class Footage:
    """Iterating gives every frame that decodes. Meanwhile `lost` collects the stretches that do not."""

    def __init__(self, path: Path, found: Survey) -> None:
        self.path, self.found = path, found
        self.lost: list[Span] = []
        self.reached = 0.0
        """The seconds of the recording that have been given so far."""
        self.files: list[tuple[float, Footage]] = [(0, self)]
        """Those that it has reached, each with the second of the recording at which it starts."""
        self.first_seen = 0.0
        """When the recording's second 0 reached acan, by `time.time`."""
        self.failure: VideoError | None = None

    @property
    def delay(self) -> float | None:
        """For a live stream: the seconds since its newest frame that has been read arrived."""
        return None

    def file_at(self, seconds: float) -> int:
        """Its position in `files`."""
        return max(bisect_right(self.files, seconds + 1e-3, key=itemgetter(0)) - 1, 0)

    def __iter__(self) -> Iterator[Shown]:
        held, gap_before, timed = deque[_Timed](), 0.0, self._timed()
        while True:
            held.extend(islice(timed, 3 - len(held)))
            if not held:
                return
            (frame, time, _), *later = held
            gap, gap_after, *_ = *(after.time - before.time for before, after in pairwise(held)), 0, 0
            is_last = not later or later[0].follows_a_loss or _is_a_pause(gap, max(gap_before, gap_after))
            usual = gap_before if 0 < gap_before < self.found.step / 2 else self.found.step
            self.first_seen = self.first_seen or wall_clock() - self._waited() - time
            self.reached = time + (usual if is_last else gap)
            yield Shown(frame, time, self.reached, is_last)
            held.popleft()
            gap_before = gap

    def remarks(self) -> list[str]:
        """What of the file was not used, each to follow its name in a sentence."""
        tracks = f"has {1 + self.found.other_tracks} video tracks, of which only track {self.found.track} is used"
        return [*map(loss_in_words, self.lost), *[tracks] * bool(self.found.other_tracks)]

    def _waited(self) -> float:
        """The seconds since what was last read arrived."""
        return 0

    def _timed(self) -> Iterator["_Timed"]:
        found, step = self.found, self.found.step
        clock, origin, missing = -step, math.inf, 0
        for frame, stamp in self._stamped_ahead():
            if frame is None:
                missing, origin = missing + 1, found.first_stamp if clock < 0 else origin
                continue
            gap = 0 if stamp is None or stamp in found.joins else stamp - origin - clock
            time = max(clock + (gap if 1e-9 < gap < found.longest_gap else (1 + missing) * step), 0)
            if missing:
                self.lost.append(Span(round(min(clock + step, time), 2), round(time, 2)))
            yield _Timed(frame, time, bool(missing))
            clock, origin, missing = time, origin if stamp is None else stamp - time, 0
        if clock < 0:
            raise VideoError("has no frame that can be decoded")
        if missing or found.is_cut:
            self.lost.append(Span(round(clock + step, 2)))

    def _stamped_ahead(self) -> Iterator[Stamped]:
        """Large pictures are decoded on one core while another works on them.

        FFmpeg's own threads would use more cores, but they now and then fail to flag a damaged frame.
        """
        is_a_large_file = self.found.height * self.found.width >= _LARGE_PICTURE and self.path.is_file()
        return chain_ahead(type(self)._stamped, [self], threads=1) if is_a_large_file else self._stamped()

    def _stamped(self) -> Iterator[Stamped]:
        if self.path.is_dir():
            yield from ((frame, None) for frame in stills.frames(self.path))
            return
        with containers.open_video(self.path) as container:
            yield from self._stamped_in(container)

    def _stamped_in(self, container: InputContainer) -> Iterator[Stamped]:
        stream = containers.video_track(container, self.found.track)
        is_sound, is_avi = True, container.format.name == "avi"
        for frame in decoded(containers.packets(container, stream), stream.codec_context, self.found):
            # Until the next keyframe, every frame is built on the damaged one.
            is_patched = frame is not None and frame.is_corrupt and not self.found.keeps_patched_frames
            is_sound = frame is not None and not is_patched and (is_sound or frame.key_frame)
            stamp = None if frame is None else frame.dts if is_avi else frame.pts  # AVI has no display times.
            yield frame if is_sound else None, None if stamp is None else float(stamp * (stream.time_base or 0))


def loss_in_words(lost: Span) -> str:
    if math.isinf(lost.stop):
        return f"is cut off or damaged after {lost.start:.1f} seconds, and the rest is lost"
    return f"is damaged, and seconds {lost.start:.1f} to {lost.stop:.1f} are lost"


class _Timed(NamedTuple):
    frame: av.VideoFrame
    time: float
    follows_a_loss: bool


def _is_a_pause(gap: float, gap_beside: float) -> bool:
    """Rather than the steady pace of a camera that idles."""
    return gap > min(max(_SHORTEST_PAUSE, 4 * gap_beside), _SLOWEST_PACE)
