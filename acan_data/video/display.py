"""Making dark frames fit to look at. No model sees them so."""

import numpy as np

_ORDINARY_MEAN = 0.4


def brightened(frames: np.ndarray) -> np.ndarray:
    """uint8 frames under one gamma that lifts them to an ordinary mean. Those that have one are left alone."""
    gamma = min(np.log(_ORDINARY_MEAN) / np.log(np.clip(frames.mean() / 255, 1e-3, 0.99)), 1)
    return (255 * np.linspace(0, 1, 256) ** gamma).round().astype(np.uint8)[frames]
