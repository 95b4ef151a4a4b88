"""Writing H.264 in MP4."""

from collections.abc import Iterable
from fractions import Fraction
from io import BytesIO

import av
import numpy as np
from av.container import OutputContainer

from acan_data.video.pictures import Converter

# Short closed groups without B-frames make seeks exact and cheap. One thread gives the same bytes on any cores.
_X264 = {"g": "16", "bf": "0", "threads": "1", "x264-params": "psy=0"}
# CABAC would save another tenth, but takes three times as long to decode.
_COMPACT = {"preset": "superfast", "g": "48", "x264-params": "psy=0:cabac=0"}


def open_mp4(file: BytesIO) -> OutputContainer:
    return av.open(file, "w", format="mp4", container_options={"fflags": "+bitexact"})


def encode_rgb(frames: Iterable[np.ndarray], rate: Fraction = Fraction(30), quantiser: int = 4) -> bytes:
    """From (H, W, 3) uint8 frames, as a camera would. Rate control would take dark video's detail for noise."""
    return encode_for_display(frames, rate, {"preset": "veryfast", "qp": str(quantiser)})


def encode_for_display(frames: Iterable[np.ndarray], rate: Fraction, quality: dict[str, str]) -> bytes:
    """From (H, W, 3) uint8 frames, with any of x264's options."""
    pictures = (av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24") for frame in frames)
    return _encode((Converter(picture.height, picture.width)(picture) for picture in pictures), rate, quality)


def encode_losslessly(pictures: Iterable[av.VideoFrame], rate: Fraction, compact: bool = False) -> bytes:
    """So a stored clip is exactly what prediction sees in the original file. `compact` takes longer to write."""
    return _encode(pictures, rate, {"qp": "0"} | (_COMPACT if compact else {"preset": "ultrafast"}))


def _encode(frames: Iterable[av.VideoFrame], rate: Fraction, quality: dict[str, str]) -> bytes:
    mp4 = BytesIO()
    with open_mp4(mp4) as output:
        stream = output.add_stream("libx264", rate, _X264 | quality)
        assert isinstance(stream, av.VideoStream)
        for number, frame in enumerate(frames):
            if number == 0:
                codec = stream.codec_context
                codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, frame.format.name
                codec.colorspace, codec.color_range = frame.colorspace, frame.color_range
            frame.pts, frame.time_base, frame.pict_type = number, 1 / rate, av.video.frame.PictureType.NONE
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
    return mp4.getvalue()
