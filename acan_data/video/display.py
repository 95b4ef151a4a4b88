"""Making dark frames fit to look at. No model sees them so."""

import numpy as np

_ORDINARY_MEAN = 0.4
_LEAST_RANGE = 16
"""Or a blank frame would show as noise."""


def brightened(frames: np.ndarray) -> np.ndarray:
    """uint8 frames, stretched to full contrast and bent to an ordinary mean. Those that have one are left alone."""
    if (sample := frames.reshape(-1)[::7]).mean() >= 255 * _ORDINARY_MEAN:
        return frames
    black, white = np.quantile(sample, [0.005, 0.995])
    levels = ((np.arange(256) - black) / max(white - black, _LEAST_RANGE)).clip(0, 1)
    gamma = np.log(_ORDINARY_MEAN) / np.log(levels[sample].mean().clip(1e-3, _ORDINARY_MEAN))
    return (255 * levels**gamma).round().astype(np.uint8)[frames]
