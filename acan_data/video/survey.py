"""One quick pass over a file's packets, without decoding: which track is the video, and is it whole and in bounds."""

from array import array
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.errors import VideoError
from acan_data.video import stills
from acan_data.video.containers import open_video, packets
from acan_data.video.truncation import looks_cut

MAX_BYTES = 512 * 2**30
MAX_HOURS = 25
"""A day's file, on the day that the clocks go back."""
MAX_FRAMES = MAX_HOURS * 3600 * 120
MAX_SIDE = 8192

_TOO_LONG = f"is longer than the limit of {MAX_HOURS} hours or {MAX_FRAMES:,} frames; cut it up"
_PACKETS_BETWEEN_CHECKS = 100_000
_PACKETS_TO_A_JOIN = 2
_TIMED_FROM_ZERO = ("asf", "matroska")
_LONGEST_PAUSE, _LONGEST_PAUSE_IF_JOINABLE = 3600, 10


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
    longest_pause: float = 0
    """A longer gap between two frames is a jump of the clock, and no time passes in it."""
    has_a_seam: bool = False
    """A transport stream's packet counters jump before a keyframe. Only decoding tells a join there from a loss."""


@dataclass
class _Track:
    stream: VideoStream
    longest_pause: float
    count: int = 0
    times: "array[float]" = field(default_factory=lambda: array("d"))
    corrupt: bool = False
    unhealed: int = 0
    """Packets since a corrupt one that no keyframe has followed yet."""
    lost_packets: bool = False

    def add(self, packet: av.Packet, times: list[float]) -> None:
        """At a join a new segment, and so a keyframe, comes right after the packet that looks corrupt."""
        self.count += 1
        self.times.extend([] if packet.is_discard else times)
        self.corrupt |= packet.is_corrupt
        waiting = packet.is_corrupt or (self.unhealed and not packet.is_keyframe)
        self.unhealed = self.unhealed + 1 if waiting else 0
        self.lost_packets |= self.unhealed > _PACKETS_TO_A_JOIN

    @property
    def is_timed(self) -> bool:
        """A bare stream has no times, and a program stream may give one to only a few of its frames."""
        return len(self.times) > 0.9 * self.count

    @property
    def rate(self) -> Fraction:
        from_codec = None if self.is_timed else self.stream.codec_context.framerate  # FFmpeg gives a bare stream 25.
        stated = from_codec or self.stream.average_rate or self.stream.guessed_rate or 30
        return Fraction(stated).limit_denominator(1001) or Fraction(1)

    @property
    def step(self) -> float:
        """No late start, wrap or join can move it."""
        steps = np.diff(np.unique(self.times))
        return float(np.quantile(steps, 0.5, method="lower") if self.is_timed and len(steps) else 1 / self.rate)

    @property
    def seconds(self) -> float:
        gaps, step = np.diff(self.times), self.step
        clock = np.cumsum(np.append(0, np.where(abs(gaps) <= self.longest_pause, gaps, step)))
        by_clock = float(np.ptp(clock)) + step
        # Rounded timestamps throw a count off, so it serves only where the clock is absent or may start again.
        trusted = len(self.times) > 1 and self.longest_pause == _LONGEST_PAUSE
        return by_clock if trusted else max(by_clock, self.count * step)

    def check_limits(self) -> None:
        if max(self.stream.height, self.stream.width) > MAX_SIDE:
            raise VideoError(
                f"is {self.stream.width} x {self.stream.height}, past the limit of {MAX_SIDE} pixels a side"
            )
        if self.count > MAX_FRAMES or self.seconds > MAX_HOURS * 3600 + 1:
            raise VideoError(_TOO_LONG)


def survey(path: Path) -> Survey:
    if path.is_dir():
        return _survey_stills(path)
    if path.stat().st_size > MAX_BYTES:
        raise VideoError(f"is larger than the limit of {MAX_BYTES // 2**30} GiB")
    with open_video(path) as container:
        kind = container.format.name.partition(",")[0]
        tracks, reached = _read_packets(container, kind)
        track = _main_track(tracks)
        track.check_limits()
        if track.count == 1 and (kind in ("gif", "apng") or kind.endswith("_pipe")):
            raise VideoError("is a still picture")
        if track.lost_packets or track.unhealed or (track.corrupt and kind != "mpegts"):
            raise VideoError("is cut off or damaged")
        # FFmpeg shortens an AVI's duration to fit the file, but not its frame count.
        promised = (container.duration or 0) / av.time_base
        if kind == "avi":
            promised, reached = float(track.stream.frames * (track.stream.time_base or 0)), max(track.times, default=0)
        # Most decoders just end early on a cut file. A clock alone proves nothing, so the bytes have to agree.
        with path.open("rb") as file:
            if promised - reached > max(3.5 * track.step, 0.1) and looks_cut(file, kind):
                raise VideoError(f"is cut off: it ends after {reached:.1f} of {promised:.1f} seconds")
        stream = track.stream
        shape = Fraction(stream.sample_aspect_ratio or 1)
        return Survey(
            track=stream.index,
            codec=stream.codec_context.name,
            height=stream.height,
            width=stream.width,
            pixel_shape=shape if abs(shape - 1) > 0.01 else Fraction(1),
            packets=track.count,
            rate=track.rate,
            seconds=track.seconds,
            step=track.step,
            longest_pause=track.longest_pause,
            has_a_seam=track.corrupt,
        )


def _survey_stills(folder: Path) -> Survey:
    if not (count := len(stills.frame_files(folder))):
        raise VideoError("is a folder, but not one of numbered frames")
    first, step = next(stills.frames(folder)), float(1 / stills.RATE)
    return Survey(0, "stills", first.height, first.width, Fraction(1), count, stills.RATE, count * step, step)


def _read_packets(container: InputContainer, kind: str) -> tuple[list[_Track], float]:
    """The video tracks, and how much of the container's duration the packets of all tracks cover."""
    pause = _LONGEST_PAUSE_IF_JOINABLE if kind in ("mpeg", "mpegts") else _LONGEST_PAUSE
    tracks = {stream.index: _Track(stream, pause) for stream in container.streams.video if stream.codec_context}
    first, last = float("inf"), float("-inf")
    for packet in packets(container):
        stamp = packet.dts if kind == "avi" or packet.pts is None else packet.pts
        times = [] if stamp is None else [float(stamp * packet.time_base)]
        first, last = min([first, *times]), max([last, *times])
        if track := tracks.get(packet.stream.index):
            track.add(packet, times)
            if track.count % _PACKETS_BETWEEN_CHECKS == 0:
                track.check_limits()
    return [track for track in tracks.values() if track.count], max(
        last - (0 if kind in _TIMED_FROM_ZERO else first), 0
    )


def _main_track(tracks: list[_Track]) -> _Track:
    """Not a cover or a strip of thumbnails, which have few frames, and not a preview, which is small."""
    tracks = [track for track in tracks if av.stream.Disposition.attached_pic not in track.stream.disposition]
    if not tracks:
        raise VideoError("has no video stream, or is cut off")
    most = max(track.count for track in tracks)
    moving = (track for track in tracks if track.count > max(most / 4, most > 1))
    return max(moving, key=lambda track: (track.stream.height * track.stream.width, track.count))
