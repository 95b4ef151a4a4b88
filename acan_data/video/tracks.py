"""What a video track's packets show without being decoded: its clock, and where data is missing."""

from array import array
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.video.containers import packets


@dataclass
class Track:
    """Each array has a value for each packet, in the order of the file."""

    stream: VideoStream
    stamps: array = field(default_factory=lambda: array("d"))
    """In seconds. NaN where the packet has none, or is never shown."""
    positions: array = field(default_factory=lambda: array("q"))
    skipped: array = field(default_factory=lambda: array("q"))
    """The bytes before it that belong to no packet of any track."""
    keyframes: array = field(default_factory=lambda: array("b"))
    corrupt: list[int] = field(default_factory=list)
    """The numbers of the packets that the reader flagged."""

    def __len__(self) -> int:
        return len(self.stamps)

    @property
    def times(self) -> np.ndarray:
        stamps = np.array(self.stamps)
        return stamps[~np.isnan(stamps)]

    @property
    def size(self) -> tuple[int, int]:
        return self.stream.codec_context.height, self.stream.codec_context.width

    @property
    def is_timed(self) -> bool:
        """A bare stream has no times, and a program stream may give one to only a few of its frames."""
        return len(self.times) > 0.9 * len(self)

    @property
    def rate(self) -> Fraction:
        from_codec = None if self.is_timed else self.stream.codec_context.framerate  # FFmpeg gives a bare stream 25.
        stated = from_codec or self.stream.average_rate or self.stream.guessed_rate or 30
        return Fraction(stated).limit_denominator(1001) or Fraction(1)

    @cached_property
    def step(self) -> float:
        """The usual seconds from a frame to the next. No late start, wrap or join can move it."""
        steps = np.diff(np.unique(self.times))
        return float(np.quantile(steps, 0.5, method="lower") if self.is_timed and len(steps) else 1 / self.rate)

    def seconds(self, joins: frozenset[float], longest_gap: float) -> float:
        """Pauses included. No time passes where the clock starts again."""
        times, step = self.times, self.step
        gaps, is_keyframe = np.diff(times), np.array(self.keyframes, bool)[~np.isnan(self.stamps)][1:]
        restarts = np.isin(times[1:], list(joins)) | (abs(gaps) >= longest_gap) | (is_keyframe & (gaps < 0))
        by_clock = float(np.ptp(np.cumsum(np.append(0, np.where(restarts, step, gaps))))) + step
        # Rounded timestamps throw a count off, so it serves only where the clock is absent or starts again.
        return by_clock if self.is_timed and not restarts.any() else max(by_clock, len(self) * step)


def read_tracks(container: InputContainer, most_packets: int) -> tuple[list[Track], float, float]:
    """The video tracks, and the first and last time of any track. It stops once one has `most_packets`."""
    tracks = {stream.index: Track(stream) for stream in container.streams.video if stream.codec_context}
    first, last, is_avi = np.inf, -np.inf, container.format.name == "avi"
    accounted_for, skipped = 0, dict.fromkeys(tracks, 0)
    for packet in packets(container):
        stamp = packet.dts if is_avi or packet.pts is None else packet.pts
        time = np.nan if stamp is None else float(stamp * packet.time_base)
        first, last = min(first, time), max(last, time)
        position = accounted_for if packet.pos is None else packet.pos
        skipped = {index: count + max(position - accounted_for, 0) for index, count in skipped.items()}
        accounted_for = max(accounted_for, position + packet.size)
        if (track := tracks.get(packet.stream.index)) is not None:
            track.corrupt += [len(track)] * packet.is_corrupt
            track.stamps.append(np.nan if packet.is_discard else time)
            track.positions.append(position)
            track.skipped.append(skipped[packet.stream.index])
            track.keyframes.append(packet.is_keyframe)
            skipped[packet.stream.index] = 0
            if len(track) >= most_packets:
                break
    is_cover = av.stream.Disposition.attached_pic
    return [track for track in tracks.values() if len(track) and is_cover not in track.stream.disposition], first, last
