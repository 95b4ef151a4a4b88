"""Small, brightened copies of clips, for a browser to play."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch

from acan_data.loading.views import resized
from acan_data.store.dataset import Split
from acan_data.video.decode import decode_frames
from acan_data.video.display import brightened
from acan_data.video.encode import encode_for_display

_FRAMES_A_SECOND, _SLOWEST_RATE, _MOST_FRAMES, _LONG_SIDE = 12, 4, 60, 480
_CLIPS_AT_FULL_SIZE = 500


class Preview(NamedTuple):
    mp4: bytes
    rate: float


def preview(split: Split, index: int) -> Preview:
    """As H.264, which every browser plays. The more clips there are, the smaller each is. A long one plays faster."""
    entry, shrink = split.entries[index], min(_CLIPS_AT_FULL_SIZE / len(split), 1) ** 0.25
    count = min(max(round(entry.seconds * _FRAMES_A_SECOND * shrink), 2), round(_MOST_FRAMES * shrink), entry.frames)
    frames = decode_frames(split.read(index), np.linspace(0, entry.frames - 1, count).round().astype(int).tolist())
    scale = min(_LONG_SIDE * shrink / max(entry.height, entry.width), 1)
    height, width = (2 * max(round(side * scale / 2), 1) for side in (entry.height, entry.width))
    small = resized(torch.from_numpy(frames), (height, width)).contiguous().numpy()
    rate = Fraction(max(count / max(entry.seconds, 0.01), _SLOWEST_RATE)).limit_denominator(10)
    quality = {"preset": "veryfast", "crf": str(round(28 + 16 * (1 - shrink))), "profile": "main", "g": "250"}
    return Preview(encode_for_display(brightened(small), rate, quality), float(rate))
