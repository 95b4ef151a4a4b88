"""Random access to the frames of a stored clip, decoding no more than those asked for depend on."""

from collections.abc import Iterator, Sequence

import av
import numpy as np
from av.video.codeccontext import VideoCodecContext

from acan_data.errors import VideoError
from acan_data.video.containers import open_video, video_track
from acan_data.video.pictures import as_arrays

_OVERVIEW_FRAMES = 8


def overview_positions(frames: int) -> list[int]:
    """A few evenly spaced ones, by which a clip's colours are judged."""
    return np.unique(np.linspace(0, frames - 1, _OVERVIEW_FRAMES).round().astype(int)).tolist()


def decode_frames(mp4: bytes, positions: Sequence[int]) -> np.ndarray:
    """(T, H, W, 3) uint8 RGB."""
    return as_arrays(decode_pictures(mp4, positions))


def decode_pictures(mp4: bytes, positions: Sequence[int]) -> list[av.VideoFrame]:
    wanted = sorted(set(positions))
    pictures = dict(zip(wanted, pictures_in_order(mp4, wanted), strict=True))
    return [pictures[position] for position in positions]


def pictures_in_order(mp4: bytes, positions: Sequence[int]) -> Iterator[av.VideoFrame]:
    """One at a time, for rising `positions`. A stored clip has one packet for each frame, with its true time."""
    try:
        with open_video(mp4) as container:
            stream = video_track(container, 0)
            packets = [packet for packet in container.demux(stream) if packet.size]
            shown = sorted(packet.pts or 0 for packet in packets)
            times = [shown[position] for position in positions]
            for time, picture in zip(times, _decoded(stream.codec_context, packets, set(times)), strict=True):
                if picture.pts != time:
                    raise ValueError("its frames are out of order")
                yield picture
    except (av.FFmpegError, IndexError, ValueError) as error:
        raise VideoError(f"cannot be decoded ({error!r})") from None


def _decoded(decoder: VideoCodecContext, packets: list[av.Packet], wanted: set[int]) -> Iterator[av.VideoFrame]:
    for run in _runs(packets, wanted):
        for packet in [*packets[run], None]:
            decoder.skip_frame = "NONREF" if packet and packet.pts not in wanted else "DEFAULT"
            yield from (frame for frame in decoder.decode(packet) if frame.pts in wanted)
        decoder.flush_buffers()


def _runs(packets: list[av.Packet], wanted: set[int]) -> list[slice]:
    """From a keyframe to the last wanted packet that depends on it."""
    runs, keyframes = list[slice](), [(0, 0)]
    for number, packet in enumerate(packets):
        time = packet.pts or 0
        if packet.is_keyframe:
            keyframes.append((number, time))
        if time in wanted:
            # A frame that is shown before its keyframe, in an open group, needs the group before too.
            start = next((key for key, key_time in reversed(keyframes) if key_time <= time), 0)
            while runs and runs[-1].stop >= start:
                start = min(start, runs.pop().start)
            runs.append(slice(start, number + 1))
    return runs
