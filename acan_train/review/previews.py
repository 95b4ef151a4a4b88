"""Small, brightened copies of clips, for a browser to play."""

from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import torch

from acan_data.loading.views import resized
from acan_data.store.dataset import Split
from acan_data.video.decode import decode_frames
from acan_data.video.display import brightened

_FRAMES_A_SECOND, _SLOWEST_RATE = 10, 4
_CLIPS_AT_FULL_SIZE = 500


def preview(split: Split, index: int) -> bytes:
    """As WebM. The more clips there are, the smaller each is, so that the page stays light. A long one plays faster."""
    entry, shrink = split.entries[index], min(_CLIPS_AT_FULL_SIZE / len(split), 1) ** 0.25
    count = min(max(round(entry.seconds * _FRAMES_A_SECOND), 2), round(40 * shrink), entry.frames)
    frames = decode_frames(split.read(index), np.linspace(0, entry.frames - 1, count).round().astype(int).tolist())
    scale = min(320 * shrink / max(entry.height, entry.width), 1)
    height, width = (2 * max(round(side * scale / 2), 1) for side in (entry.height, entry.width))
    small = resized(torch.from_numpy(frames), (height, width)).contiguous().numpy()
    rate = Fraction(max(count / max(entry.seconds, 0.01), _SLOWEST_RATE)).limit_denominator(10)
    options = {"crf": str(round(38 + 32 * (1 - shrink))), "deadline": "realtime", "cpu-used": "8", "threads": "1"}
    with av.open(webm := BytesIO(), "w", format="webm") as container:
        stream = container.add_stream("libvpx-vp9", rate, options)
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.height, stream.codec_context.width, stream.codec_context.bit_rate = height, width, 0
        for frame in brightened(small):
            picture = av.VideoFrame.from_ndarray(frame, format="rgb24").reformat(format="yuv420p", threads=1)
            container.mux(stream.encode(picture))
        container.mux(stream.encode(None))
    return webm.getvalue()
