"""A view of fixed duration, placed where a video moves most. It shows how fast things move, whatever the length."""

import math

import numpy as np
from torch import Tensor
from torch.nn.functional import avg_pool2d

from acan_data.spans import Pace

_PROBES_A_SECOND, _MOST_PROBES, _CELLS_A_SIDE = 4, 128, 24


def probe_positions(pace: Pace, fewest: int) -> list[int]:
    """The evenly spaced frames between which motion is looked for."""
    count = min(max(math.ceil(_PROBES_A_SECOND * pace.seconds), fewest, 2), _MOST_PROBES)
    return [int((step + 0.5) * pace.frames / count) for step in range(count)]


def motion_by_frame(probes: Tensor, positions: list[int], frames: int) -> np.ndarray:
    """How much moves at each of a video's `frames`, judged by the (T, H, W, 3) `probes` at these `positions`.

    A change of the whole picture's brightness does not count, and neither does noise, which is everywhere alike.
    """
    cells = avg_pool2d(probes[..., 1].float(), max(probes.shape[1] // _CELLS_A_SIDE, 1)).flatten(1).numpy()
    change = np.abs(np.diff(cells - cells.mean(1, keepdims=True), axis=0))
    motion = (change - np.median(change, 1, keepdims=True)).clip(0).mean(1)
    return np.interp(range(frames), np.convolve(positions, [0.5, 0.5], "valid"), motion)


def timed_positions(motion: np.ndarray, duration: float, count: int, where: float) -> list[int]:
    """`count` frames over `duration` frames, centred on the `motion`. `where`, in [0, 1), shifts them by up to a step.

    A shorter video plays at its true speed too: its first and last frame are held.
    """
    start = (len(motion) - duration) / 2
    if 1 <= (length := round(duration)) < len(motion):
        start = int(np.convolve(motion, np.hanning(length + 2)[1:-1], "valid").argmax())
    return [min(max(int(start + (step + where) * duration / count), 0), len(motion) - 1) for step in range(count)]
