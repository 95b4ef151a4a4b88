"""A domain's colour statistics."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from acan_data.store.manifest import Colour, Rgb

Moments = tuple[Rgb, Rgb]
"""A clip's mean and mean square."""


def moments_of(pixels: np.ndarray) -> Moments:
    """From the (T, H, W, 3) uint8 frames at a clip's `overview_positions`."""
    counts = np.reshape(Image.fromarray(pixels.reshape(-1, *pixels.shape[2:])).histogram(), (3, 256))
    shares = counts / counts[0].sum()
    levels = np.arange(256) / 255
    return tuple((shares * levels).sum(1).tolist()), tuple((shares * levels**2).sum(1).tolist())


def colour_of(clips: Sequence[Moments]) -> Colour:
    """Every clip counts the same, whatever its length or size."""
    mean, mean_square = np.mean(clips, axis=0)
    return Colour(mean=mean.round(6).tolist(), std=np.sqrt((mean_square - mean**2).clip(0)).round(6).tolist())
