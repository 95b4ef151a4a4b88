"""A domain's colour statistics."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from acan_data.store.manifest import Colour, Rgb
from acan_data.video.decode import decode_frames

Moments = tuple[Rgb, Rgb]
"""A clip's mean and mean square."""

_FRAMES = 8


def moments_of(mp4: bytes, frames: int) -> Moments:
    positions = np.unique(np.linspace(0, frames - 1, _FRAMES).round().astype(int))
    pixels = decode_frames(mp4, positions.tolist())
    counts = np.reshape(Image.fromarray(pixels.reshape(-1, *pixels.shape[2:])).histogram(), (3, 256))
    shares = counts / counts[0].sum()
    levels = np.arange(256) / 255
    return tuple((shares * levels).sum(1).tolist()), tuple((shares * levels**2).sum(1).tolist())


def colour_of(clips: Sequence[Moments]) -> Colour:
    """Every clip counts the same, whatever its length or size."""
    mean, mean_square = np.mean(clips, axis=0)
    return Colour(mean=mean.round(6).tolist(), std=np.sqrt((mean_square - mean**2).clip(0)).round(6).tolist())
