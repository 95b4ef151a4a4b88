"""Small, brightened copies of clips, for a browser to play."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import torch

from acan_data.loading.views import resized
from acan_data.store.dataset import Split
from acan_data.store.manifest import Entry
from acan_data.video.decode import decode_frames
from acan_data.video.display import brightened
from acan_data.video.encode import encode_for_display

_FRAMES_A_SECOND, _SLOWEST_RATE, _MOST_FRAMES, _LONG_SIDE = 12, 4, 60, 480
_CLIPS_AT_FULL_SIZE = 500


class Preview(NamedTuple):
    mp4: bytes
    rate: float


def preview(split: Split, parts: Sequence[int], total: int) -> Preview:
    """One event's clips in a row, as H.264. The larger the `total`, the smaller each is. A long clip plays faster."""
    entries, shrink = [split.entries[index] for index in parts], min(_CLIPS_AT_FULL_SIZE / total, 1) ** 0.25
    scale = min(_LONG_SIDE * shrink / max(entries[0].height, entries[0].width), 1)
    height, width = (2 * max(round(side * scale / 2), 1) for side in (entries[0].height, entries[0].width))

    def pictures(index: int, entry: Entry) -> np.ndarray:
        count = min(
            max(round(entry.seconds * _FRAMES_A_SECOND * shrink), 2), round(_MOST_FRAMES * shrink), entry.frames
        )
        frames = decode_frames(split.read(index), np.linspace(0, entry.frames - 1, count).round().astype(int).tolist())
        return resized(torch.from_numpy(frames), (height, width)).contiguous().numpy()

    small, seconds = np.concatenate(list(map(pictures, parts, entries))), sum(entry.seconds for entry in entries)
    rate = Fraction(max(len(small) / max(seconds, 0.01), _SLOWEST_RATE)).limit_denominator(10)
    quality = {"preset": "veryfast", "crf": str(round(28 + 16 * (1 - shrink))), "profile": "main", "g": "250"}
    return Preview(encode_for_display(brightened(small), rate, quality), float(rate))
