"""Copy a video's packets into MP4 with true timestamps, leaving its pixels alone.

Readers seek by timestamp. In AVI files with B-frames, HMDB51's among them, the timestamps do not follow the order
of display, so a seek silently returns other frames than those asked for.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from io import BytesIO
from itertools import chain
from pathlib import Path

import av
from av.bitstream import BitStreamFilterContext
from av.container import InputContainer
from av.video.stream import VideoStream

from acan_data.video import containers
from acan_data.video.containers import open_video, video_track
from acan_data.video.encode import open_mp4

_MP4_TAGS = {"h264": "avc1", "mpeg4": "mp4v"}
COPYABLE_CODECS = frozenset(_MP4_TAGS)


def remux(path: Path, track: int, rate: Fraction, packet_numbers: Sequence[int]) -> bytes:
    """`packet_numbers` has the packet that gave each frame. A placeholder gives none, and is left out."""
    position_of = {number: position for position, number in enumerate(packet_numbers)}
    delay = max((order - position for order, (_, position) in enumerate(sorted(position_of.items()))), default=0)
    mp4 = BytesIO()
    with open_video(path) as container, open_mp4(mp4) as output:
        stream = video_track(container, track)
        copy = output.add_stream_from_template(stream, opaque=True)
        packets = _packets(container, stream, copy)
        copy.codec_context.codec_tag = _MP4_TAGS[stream.codec_context.name]
        copy.time_base = 1 / rate
        copy.metadata.clear()
        shown = (item for item in enumerate(packets) if item[0] in position_of)
        for order, (number, packet) in enumerate(shown):
            packet.stream, packet.time_base = copy, 1 / rate
            packet.pts, packet.dts, packet.duration = position_of[number], order - delay, 1
            output.mux(packet)
    return mp4.getvalue()


def _packets(container: InputContainer, stream: VideoStream, copy: VideoStream) -> Iterator[av.Packet]:
    """One picture a packet: DivX packs a B-frame into the packet before it."""
    unpack = BitStreamFilterContext(
        "mpeg4_unpack_bframes" if stream.codec_context.name == "mpeg4" else "null", stream, copy
    )
    packets = containers.packets(container, stream)
    return (picture for packet in chain(packets, [None]) for picture in unpack.filter(packet))
