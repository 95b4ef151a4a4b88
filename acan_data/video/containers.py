"""Opening a video file, and nothing but that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

import av
from av.container import InputContainer
from av.video.stream import VideoStream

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
    "merge_pmt_versions": "1",  # Joined transport streams may number the same track differently.
}


@contextmanager
def open_video(video: Path | bytes) -> Iterator[InputContainer]:
    with (
        BytesIO(video) if isinstance(video, bytes) else video.open("rb") as file,
        av.open(file, "r", metadata_errors="ignore", container_options=_OPTIONS) as container,
    ):
        yield container


def video_track(container: InputContainer, index: int) -> VideoStream:
    stream = container.streams[index]
    assert isinstance(stream, VideoStream)
    stream.codec_context.thread_count = 1  # Videos are decoded side by side, one a core.
    return stream


def packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    """Those that hold data, of these streams or of all."""
    in_file_order, reached = container.format.name == "mpegts", dict[int, int]()
    try:
        for packet in container.demux(*streams):
            if in_file_order and packet.pos is not None:
                # Where a join renumbers the track, the frame before it comes at the file's end, too late to decode.
                if packet.pos < reached.get(packet.stream.index, 0):
                    continue
                reached[packet.stream.index] = packet.pos
            if packet.size:
                yield packet
    except IndexError:
        return  # After the last packet, PyAV trips over any stream that began mid-file.


def frames(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame]:
    for packet in packets(container, stream):
        yield from stream.decode(packet)
    yield from stream.decode(None)
