"""Places, which are a picture's coarse cells, and boxes of them."""

import numpy as np

from acan_data.boxes import Box
from acan_data.video.motion.changes import Grids, coarsened, widened


def places_of(cells: Grids) -> np.ndarray:
    """Those that hold any of these fine and coarse cells."""
    return coarsened(cells[0]) | cells[1]


def area_of(box: Box, cells_a_place: int = 1) -> tuple[slice, slice]:
    left, top, right, bottom = (int(side) * cells_a_place for side in box)
    return slice(top, bottom), slice(left, right)


def boxes_of(places: np.ndarray) -> list[Box]:
    """Around each group of places that touch, or nearly do."""
    from scipy import ndimage  # Late, because an empty scene never needs it.

    groups, _ = ndimage.label(widened(places), np.ones((3, 3)))
    return [
        Box(across.start, down.start, across.stop, down.stop) for down, across in ndimage.find_objects(groups * places)
    ]
