"""What two pictures, some time apart, tell about the motion between them."""

import math

import numpy as np
from numpy.linalg import norm

from acan_data.boxes import Box
from acan_data.video.motion.changes import (
    COARSER,
    LEAST_CHANGES,
    SHARE_OF_BRIGHTNESS,
    Change,
    Grids,
    widened,
)
from acan_data.video.motion.places import area_of

_SWAY, _BEYOND_SWAY, _SHARE_OF_CONTRAST = 1 / 40, (6, 2), 0.2
"""As a share of the picture's short side, in grey levels of fine and of coarse cells, and of the contrast nearby."""
_FEW_FINE_CELLS = 3
_SAME_SCENE, _CHANGED_BY_A_CUT = 0.7, 0.2
"""The least correlation between two pictures of one scene, and the least share of places that a cut changes."""


def is_beyond_sway(before: Grids, now: Grids, cells: Grids, box: Box, is_calm: bool) -> bool:
    """Whether changed `cells` are brighter or darker than all that was near them before."""
    for scale, area in enumerate((area_of(box, COARSER), area_of(box))):
        least = most = before[scale]
        for _ in range(radius := math.ceil(_SWAY * min(least.shape))):
            least, most = widened(least, np.minimum), widened(most)
        # A shake brings new things into the picture's edges.
        inside = np.pad(cells[scale][radius:-radius, radius:-radius], radius)
        level = _in_the_light_of(before, now)[scale][area]
        beyond = np.maximum(level - most[area], least[area] - level) - _SHARE_OF_CONTRAST * (most - least)[area]
        if (beyond * inside[area] > _BEYOND_SWAY[scale]).sum() >= (1 if is_calm or scale else _FEW_FINE_CELLS):
            return True
    return False


def is_left_changed(before: Grids, now: Grids, box: Box) -> bool:
    fine, coarse = (
        abs(after - first) > least + SHARE_OF_BRIGHTNESS * first
        for first, after, least in zip(before, _in_the_light_of(before, now), LEAST_CHANGES, strict=True)
    )
    return bool(coarse[area_of(box)].any() or fine[area_of(box, COARSER)].sum() >= _FEW_FINE_CELLS)


def is_another_scene(last: Change, now: Change) -> bool:
    first, second = (each.picture[1] - each.picture[1].mean() for each in (last, now))
    is_widespread = (now.amounts[1] > 0).mean() > _CHANGED_BY_A_CUT
    return bool(is_widespread and np.vdot(first, second) < _SAME_SCENE * norm(first) * norm(second))


def _in_the_light_of(before: Grids, now: Grids) -> Grids:
    gain = (now[1].mean() + 4) / (before[1].mean() + 4)
    return [(grid + 4) / gain - 4 for grid in now]
