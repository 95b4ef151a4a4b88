"""One quick pass over a file's packets, without decoding: which track is the video, and is it whole and in bounds."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from statistics import median_low

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.errors import VideoError
from acan_data.video.containers import open_video, packets
from acan_data.video.truncation import looks_cut

MAX_BYTES = 16 * 2**30
MAX_MINUTES = 30
MAX_FRAMES = MAX_MINUTES * 60 * 120
MAX_SIDE = 8192

_TOO_LONG = f"is longer than the limit of {MAX_MINUTES} minutes or {MAX_FRAMES:,} frames; cut it up"
_PACKETS_BETWEEN_CHECKS = 10_000
_PACKETS_TO_A_JOIN = 2
_TIMED_FROM_ZERO = ("asf", "matroska")


@dataclass(frozen=True)
class Survey:
    track: int
    has_a_seam: bool
    """A transport stream's packet counters jump before a keyframe. Only decoding tells a join there from a loss."""


@dataclass
class _Track:
    stream: VideoStream
    count: int = 0
    times: list[float] = field(default_factory=list)
    corrupt: bool = False
    unhealed: int = 0
    """Packets since a corrupt one that no keyframe has followed yet."""
    lost_packets: bool = False

    def add(self, packet: av.Packet, times: list[float]) -> None:
        """At a join a new segment, and so a keyframe, comes right after the packet that looks corrupt."""
        self.count += 1
        self.times += times
        self.corrupt |= packet.is_corrupt
        waiting = packet.is_corrupt or (self.unhealed and not packet.is_keyframe)
        self.unhealed = self.unhealed + 1 if waiting else 0
        self.lost_packets |= self.unhealed > _PACKETS_TO_A_JOIN

    @property
    def step(self) -> float:
        """The usual seconds from a frame to the next, which no late start, wrap or join can move."""
        steps = [later - earlier for earlier, later in pairwise(sorted(self.times)) if later > earlier]
        return median_low(steps) if steps else 0

    def check_limits(self) -> None:
        if max(self.stream.height, self.stream.width) > MAX_SIDE:
            raise VideoError(
                f"is {self.stream.width} x {self.stream.height}, past the limit of {MAX_SIDE} pixels a side"
            )
        # Rounded timestamps can make the step too long, and a jump can make the span so. Both must be past the limit.
        span = max(self.times, default=0) - min(self.times, default=0)
        if self.count > MAX_FRAMES or min(span, self.count * self.step) > MAX_MINUTES * 60:
            raise VideoError(_TOO_LONG)


def survey(path: Path) -> Survey:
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
        return Survey(track.stream.index, track.corrupt)


def _read_packets(container: InputContainer, kind: str) -> tuple[list[_Track], float]:
    """The video tracks, and how much of the container's duration the packets of all tracks cover."""
    tracks = {stream.index: _Track(stream) for stream in container.streams.video if stream.codec_context}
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
