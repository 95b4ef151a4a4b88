"""Opening a video file, and nothing but that file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.system.pipes import DrainedPipe

_LEAD_ELSEWHERE = {
    "concat",
    "dash",
    "hls",
    "image2",
    "imf",
    "rtp",
    "rtsp",
    "sap",
    "sdp",
    "vobsub",
    "webm_dash_manifest",
}
_RUN_SCRIPTS = {"avisynth", "lavfi", "vapoursynth"}
_DRAW_TEXT = {"adf", "bin", "idf", "tty", "xbin"}
_OPTIONS = {
    "format_whitelist": ",".join(sorted(av.formats_available - _LEAD_ELSEWHERE - _RUN_SCRIPTS - _DRAW_TEXT)),
    # FFmpeg is handed an open file, so even a playlist format that is not listed above can open no other.
    "protocol_whitelist": "none",
}
# Joined transport streams may number the same track differently. PyAV warns of an option that a format lacks.
_TRANSPORT_OPTIONS = _OPTIONS | {"merge_pmt_versions": "1"}
_TRANSPORT_PACKETS = re.compile(rb"(G.{187}){3}G|(G.{191}){3}G", re.DOTALL)
# Python 3.11 gets PyAV 18, which needs telling that a title in another encoding is no error. Later ones lack the key.
_ANY_METADATA: dict[str, Any] = {"metadata_errors": "ignore"} if av.__version__.startswith("18.") else {}
_MOST_FAILED_READS = 100_000
"""In a row. A transport stream's reader fails once for every 64 KiB of damage."""


@contextmanager
def open_video(video: Path | bytes) -> Iterator[InputContainer]:
    with BytesIO(video) if isinstance(video, bytes) else video.open("rb") as file:
        options = _TRANSPORT_OPTIONS if _TRANSPORT_PACKETS.search(file.read(2048)) else _OPTIONS
        file.seek(0)
        with av.open(file, "r", container_options=options, **_ANY_METADATA) as container:
            yield container


def open_pipe(pipe: DrainedPipe) -> InputContainer:
    """Each read returns what has arrived, so that a live stream is not held up until a buffer is full."""
    reader: Any = SimpleNamespace(read=pipe.read1)
    return av.open(reader, "r", container_options=_OPTIONS | {"analyzeduration": "500000"}, **_ANY_METADATA)


def video_track(container: InputContainer, index: int) -> VideoStream:
    stream = container.streams[index]
    assert isinstance(stream, VideoStream)
    stream.codec_context.thread_count = 1  # Videos are decoded side by side, one a core.
    return stream


def packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    """Those that hold data, of these streams or of all."""
    in_file_order, reached = container.format.name == "mpegts", dict[int, int]()
    indexed = indexed_times(container)
    for packet in _demuxed(container, streams):
        if in_file_order and packet.pos is not None:
            # Where a join renumbers the track, the frame before it comes at the file's end, too late to decode.
            if packet.pos < reached.get(packet.stream.index, 0):
                continue
            reached[packet.stream.index] = packet.pos
        if packet.pos in indexed:
            packet.dts = indexed[packet.pos]
        if packet.size:
            yield packet


def indexed_times(container: InputContainer) -> dict[int | None, int]:
    """By a packet's position in an AVI. Its reader times frames by counting them, so it runs early after damage."""
    streams = container.streams.video if container.format.name == "avi" else ()
    return {entry.pos + 8: entry.timestamp for stream in streams for entry in stream.index_entries}


def _demuxed(container: InputContainer, streams: tuple[VideoStream, ...]) -> Iterator[av.Packet]:
    """Reads on past damage, which then shows as bytes that no packet accounts for."""
    failures = 0
    while True:
        try:
            for packet in container.demux(*streams):
                failures = 0
                yield packet
            return
        except IndexError:
            return  # After the last packet, PyAV trips over any stream that began mid-file.
        except (av.error.BlockingIOError, av.error.InvalidDataError):
            if (failures := failures + 1) > _MOST_FAILED_READS:
                raise
