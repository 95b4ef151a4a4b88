"""Undoing a small shift of the whole picture, as when a camera's pole shakes."""

import numpy as np

_LARGEST_SHIFT = 1 / 30
"""As a share of the picture's short side."""


def aligned(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """`before`, shifted by whole pixels onto `after`. At the edges that it lacks, it has those of `after`."""
    most = max(round(_LARGEST_SHIFT * min(before.shape)), 1)
    shifts = [_shift(before.mean(axis), after.mean(axis), most) for axis in (1, 0)]
    onto, taken = (
        tuple(slice(max(sign * by, 0), side + min(sign * by, 0)) for by, side in zip(shifts, before.shape, strict=True))
        for sign in (1, -1)
    )
    shifted = after.copy()
    shifted[onto] = before[taken]
    return shifted


def _shift(before: np.ndarray, after: np.ndarray, most: int) -> int:
    """Between the mean brightness of two pictures' rows or columns. Their slopes do not depend on the light."""
    windows = np.lib.stride_tricks.sliding_window_view(np.diff(after), len(after) - 1 - 2 * most)
    return int(abs(windows - np.diff(before)[most:-most]).sum(1).argmin()) - most
