"""Bringing 16-bit pictures down to 8. A thermal camera's scene uses only a few hundred of its 65,536 counts."""

import av
import numpy as np

from acan_data.video.pictures import DEEP_COLOUR, DEEP_GREY, Converter

_LEAST_RANGE = 64
"""In counts. Or a blank scene would show as noise."""
_ORDINARY_RANGE = 2**14
"""A clip that spans this many counts is an ordinary picture, and keeps its contrast."""


def in_eight_bits(pictures: list[av.VideoFrame]) -> list[av.VideoFrame]:
    """A clip of deep pictures is stretched as one, so that its brightness does not flicker. Others are left alone."""
    if pictures[0].format.name not in (DEEP_GREY, DEEP_COLOUR):
        return pictures
    counts = [np.asarray(picture.to_ndarray(), np.uint16) for picture in pictures]
    black, white = np.quantile(np.stack(counts[:: len(counts) // 16 + 1]), [0.001, 0.999])
    black, white = (0, 2**16 - 1) if white - black >= _ORDINARY_RANGE else (black, max(white, black + _LEAST_RANGE))
    levels = np.interp(np.arange(2**16), [black, white], [0, 255]).round().astype(np.uint8)
    kind = "gray" if pictures[0].format.name == DEEP_GREY else "rgb24"
    convert = Converter(pictures[0].height, pictures[0].width)
    return [convert(av.VideoFrame.from_ndarray(levels.take(each), kind).reformat(format="rgb24")) for each in counts]
