"""Decoding a whole track, starting afresh after damage and wherever the camera changes its settings."""

import re
from collections.abc import Iterator

import av
from av.video.codeccontext import VideoCodecContext

from acan_data.video.survey import Survey

_SETTINGS = {
    "h264": re.compile(rb"\0\0\x01[\x27\x47\x67](.*?)\0\0+\x01", re.DOTALL),
    "hevc": re.compile(rb"\0\0\x01\x42\x01(.*?)\0\0+\x01", re.DOTALL),
}
"""The sequence parameter set, where a stream repeats it before each keyframe."""


def decoded(packets: Iterator[av.Packet], decoder: VideoCodecContext, found: Survey) -> Iterator[av.VideoFrame | None]:
    """None stands for each packet that is lost."""
    options = {"err_detect": "explode"} if found.has_a_seam else {}  # Or the decoder would paper over a loss.
    decoder.options, is_lost, settings = options, False, None
    for number, packet in enumerate(packets):
        if number in found.holes:
            yield from (*_drained(decoder), None)
            is_lost = True
        if is_lost and (not packet.is_keyframe or (packet.is_corrupt and number in found.holes)):
            yield None
            continue
        if (stated := _settings_in(packet, found.codec)) and stated != (settings or stated):
            # One decoder would give the frames on both sides the same colour range.
            yield from _drained(decoder)
            decoder = VideoCodecContext.create(decoder.codec, "r")  # type: ignore[assignment]
            decoder.thread_count, decoder.options = 1, options
        settings = stated or settings
        if found.numbers_frames:
            decoder.copy_opaque, packet.opaque = True, [number]  # PyAV tells these apart by identity.
        try:
            frames, is_lost = decoder.decode(packet), False
        except av.FFmpegError:
            yield from (*_drained(decoder), None)
            is_lost = True
        else:
            yield from frames
    yield from _drained(decoder)


def _settings_in(packet: av.Packet, codec: str) -> bytes | None:
    head = bytes(memoryview(packet)[:512]) if packet.is_keyframe and codec in _SETTINGS else b""
    match = _SETTINGS[codec].search(head) if head.startswith((b"\0\0\x01", b"\0\0\0\x01")) else None
    return match[1] if match else None


def _drained(decoder: VideoCodecContext) -> list[av.VideoFrame | None]:
    """The frames that it holds back for reordering. It is then ready for a keyframe."""
    try:
        return [*decoder.decode(None)]
    except av.FFmpegError:
        return [None]
    finally:
        decoder.flush_buffers()
