"""Writing H.264 in MP4, finely enough that dark footage keeps its detail."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from io import BytesIO
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from acan_data.video import containers
from acan_data.video.scan import Scan

# Rate control (CRF) takes the faint detail of dark video for noise, so the quantiser is fixed. Short closed groups
# without B-frames make seeks exact and cheap. One thread makes the bytes the same on any number of cores.
_QUANTISER = 4
_X264 = {"preset": "veryfast", "g": "16", "bf": "0", "threads": "1", "x264-params": "psy=0"}


def open_mp4(file: BytesIO) -> OutputContainer:
    return av.open(file, "w", format="mp4", container_options={"fflags": "+bitexact"})


def encode_rgb(frames: Iterable[np.ndarray], rate: Fraction = Fraction(30), quantiser: int = _QUANTISER) -> bytes:
    """An MP4 from (H, W, 3) uint8 frames."""
    pictures = (av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24") for frame in frames)
    return _encode((_to_yuv(picture, picture.width, picture.height) for picture in pictures), rate, quantiser)


def reencode(path: Path, source: Scan, short_side: int | None) -> bytes:
    return _encode(upright_frames(path, source, short_side), source.rate, _QUANTISER)


def upright_frames(path: Path, source: Scan, short_side: int | None, step: int = 1) -> Iterator[av.VideoFrame]:
    """Every `step`th frame, upright, with square pixels, 8 bits, and scaled down to `short_side` if larger."""
    with containers.open_video(path) as container:
        decoded = containers.frames(container, containers.video_track(container, source.track))
        height, width = source.height, source.width
        if short_side and min(height, width) > short_side:
            scale = short_side / min(height, width)
            height, width = 2 * round(height * scale / 2), 2 * round(width * scale / 2)
        frames = (_to_yuv(frame, width, height) for frame in islice(decoded, 0, None, step))
        yield from _upright(frames, source.orientation)


def _to_yuv(frame: av.VideoFrame, width: int, height: int) -> av.VideoFrame:
    """YUV sources keep their matrix and range: converting either rounds away levels that dark video lacks."""
    pixel_format = "yuv444p" if width % 2 or height % 2 else "yuv420p"  # 4:2:0 cannot hold odd sizes.
    if frame.format.is_rgb or frame.format.has_palette:
        frame = frame.reformat(
            format="yuv444p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG, threads=1
        )
    return frame.reformat(width, height, pixel_format, interpolation="BICUBIC", threads=1)


def _upright(frames: Iterable[av.VideoFrame], orientation: tuple[int, ...]) -> Iterator[av.VideoFrame]:
    xx, xy, yx, yy = orientation
    filters = [("transpose", "cclock_flip")] if xy else []
    filters += [("hflip", "")] if (xx or yx) < 0 else []
    filters += [("vflip", "")] if (yy or xy) < 0 else []
    for frame in frames:
        if filters:
            graph = av.filter.Graph()
            graph.threads = 1
            buffer = graph.add(
                "buffer",
                video_size=f"{frame.width}x{frame.height}",
                pix_fmt=frame.format.name,
                time_base="1",
                colorspace=str(frame.colorspace),
                range=str(frame.color_range),
            )
            graph.link_nodes(buffer, *(graph.add(*spec) for spec in filters), graph.add("buffersink")).configure()
            graph.vpush(frame)
            frame = graph.vpull()
        yield frame


def _encode(frames: Iterable[av.VideoFrame], rate: Fraction, quantiser: int) -> bytes:
    mp4 = BytesIO()
    with open_mp4(mp4) as output:
        stream = output.add_stream("libx264", rate, {"qp": str(quantiser), **_X264})
        assert isinstance(stream, av.VideoStream)
        for number, frame in enumerate(frames):
            if number == 0:
                stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, frame.format.name
                stream.codec_context.colorspace = frame.colorspace
                stream.codec_context.color_range = frame.color_range
            frame.pts, frame.time_base, frame.pict_type = number, 1 / rate, av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return mp4.getvalue()
