"""Making a clip's frames evenly spaced in time, so that choosing frames by their position chooses them by time."""

from collections.abc import Sequence

import numpy as np

_MOST_DRIFT = 0.2
"""In seconds. Rounded timestamps and a few dropped frames stay within it."""


def is_even(durations: Sequence[float]) -> bool:
    """Whether frames that last this long would all be near their true times at one steady rate."""
    return bool(np.abs(np.cumsum(np.subtract(durations, np.mean(durations)))).max() <= _MOST_DRIFT)


def evenly_paced(durations: Sequence[float], most_frames: int) -> list[int]:
    """The positions of the frames that a player shows at each tick of a steady clock, as quick as the fast part."""
    if is_even(durations):
        return list(range(len(durations)))
    ends = np.cumsum(durations)
    tick = max(np.quantile(durations, 0.1), 1 / 60)
    count = min(max(round(ends[-1] / tick), len(durations)), most_frames)
    return np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count).tolist()
