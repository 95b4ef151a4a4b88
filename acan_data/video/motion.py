"""Telling motion from noise, flicker, a change of exposure and a burnt-in clock. docs/events.md gives the rules."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from acan_data.spans import Pace
from acan_data.video.footage import Shown
from acan_data.video.pictures import deep_format

STEP = 0.24
"""The least seconds between two frames that are compared. A clock's digits change in only one of four such steps."""
_LONGEST_REST = 1.0
"""A pause in the motion that is no longer than these seconds does not end a stretch."""
_CELLS_DOWN, _COARSER = 96, 4
_TINY = 100
"""A picture with a shorter side has too few pixels to average noise away, so the frames of a step are averaged too."""
_BANDS, _CELLS_IN_A_BAND = 6, 100
"""Of brightness. Noise and a change of exposure both depend on it."""
_TIMES_THE_NOISE = 3.5
"""Of the change that nine in ten cells stay within. A codec leaves many cells as they were, so a median is too low."""
_LEAST_CHANGES, _CERTAIN_CHANGE = (9.0, 2.0), 12.0
"""In grey levels. The least are for fine and for coarse cells."""
_SHARE_OF_BRIGHTNESS = 0.06
_WHITE, _MARGIN = 200, 8
"""Near-white pixels in the top and bottom eighth of the picture are taken for text."""


class _Allowance(NamedTuple):
    """What a change may be put down to, other than motion."""

    least_noise: float
    most_noise: float
    """In grey levels."""
    flicker: float
    """How much more a row's bright parts may flicker than the rest, which a codec follows less closely."""


class MotionDetector:
    """Give it the frames of each `STEP` in turn."""

    def __init__(self) -> None:
        self.scaler, self.shape = VideoReformatter(), (0, 0)
        self.grids: list[np.ndarray] = []
        self.changed: list[np.ndarray] = []
        self.large_changes = deque[bool](maxlen=5)

    def sees_motion(self, frames: Sequence[av.VideoFrame]) -> bool:
        """Whether one place has changed in each of the last two steps."""
        frame = frames[-1]
        is_tiny = min(frame.height, frame.width) < _TINY
        earlier, self.grids = self.grids, self._grids(frames if is_tiny else [frame])
        if not earlier:
            return False
        # Where the whole picture moves, the motion itself looks like noise. But only noise differs from cell to cell.
        roughness = _middle(abs(np.diff((self.grids[0] - earlier[0])[::3], 2)).reshape(1, -1), 0.9)[0, 0] / 6**0.5
        allowances = _allowances(roughness, len(frames) if is_tiny else 1)
        before, self.changed = self.changed, list(map(_changed, earlier, self.grids, allowances))
        # A slow camera's frames are often repeated, so its changes never follow each other. They are taller than text.
        rows = self.changed[1].sum(1) > 1
        self.large_changes.append(is_large := rows.sum() > len(rows) / _MARGIN)
        if is_large and sum(self.large_changes) > 1:
            return True
        places = (now & _widened(then) for now, then in zip(self.changed, before, strict=False))
        return any(cells.any() and not _is_text(cells, frame) for cells in places)

    def _grids(self, frames: Sequence[av.VideoFrame]) -> list[np.ndarray]:
        """Grey levels in fine cells, which show a small figure, and in coarse ones, which show a faint one."""
        frame = frames[-1]
        if not self.shape[0]:
            side = max(min(frame.height, frame.width) / _CELLS_DOWN, 2) * _COARSER
            self.shape = _COARSER * max(round(frame.height / side), 2), _COARSER * max(round(frame.width / side), 2)
        greys = (
            self.scaler.reformat(each, *self.shape[::-1], "gray16le", interpolation="AREA", threads=1)
            for each in frames
        )
        fine: np.ndarray = _mean_since_any_jump(np.array([grey.to_ndarray() for grey in greys], np.float32))
        if deep_format(frame):  # A thermal scene uses few of its counts.
            fine = (fine - fine.min()) * (_WHITE / max(float(np.ptp(fine)), 256))
        else:
            fine /= 257
        rows = fine.reshape(-1, _COARSER, fine.shape[1]).sum(1)
        return [fine, np.mean([rows[:, at::_COARSER] for at in range(_COARSER)], 0) / _COARSER]


def is_still(read: Callable[[Sequence[int]], list[av.VideoFrame]], pace: Pace, short_side: int) -> bool:
    """Of a clip whose frames `read` gives by position. With under three frames, it cannot be known to be still."""
    step = max(min(math.ceil(STEP * pace.frames / max(pace.seconds, 1e-3)), pace.frames // 3), 1)
    used = step if short_side < _TINY else 1
    pictures = read([at for first in range(0, pace.frames - step + 1, step) for at in range(first, first + used)])
    steps = [pictures[first : first + used] for first in range(0, len(pictures), used)]
    return len(steps) > 2 and not any(map(MotionDetector().sees_motion, steps))


def moving_stretches(frames: Iterable[Shown]) -> Iterator[Shown]:
    """The frames in which something moves. The last one of each run of them `ends_a_stretch`."""
    detector, held, sampled, moved_at = MotionDetector(), deque[Shown](), -np.inf, None
    for shown in frames:
        held.append(shown)
        if shown.start >= sampled + STEP - 1e-6:
            if detector.sees_motion([each.frame for each in held if each.start > sampled]):
                moved_at = shown.start
                while len(held) > 1:
                    yield held.popleft()
            elif moved_at is not None and shown.start - moved_at > _LONGEST_REST:
                yield held.popleft()._replace(ends_a_stretch=True)
                moved_at = None
            while moved_at is None and held[0].start < sampled:
                held.popleft()
            sampled = shown.start
        if shown.ends_a_stretch:
            if moved_at is not None:
                *others, last = held if shown.start - moved_at < _LONGEST_REST / 2 else [held[0]]
                yield from (*others, last._replace(ends_a_stretch=True))
            detector, held, sampled, moved_at = MotionDetector(), deque[Shown](), -np.inf, None


def _allowances(roughness: float, averaged: int) -> list[_Allowance]:
    """For fine and for coarse cells. Averaging frames lowers both noise and flicker."""
    (fine, coarse), certain = np.divide(_LEAST_CHANGES, averaged**0.5), _CERTAIN_CHANGE / averaged**0.5
    most, flicker = max(certain, _TIMES_THE_NOISE * roughness), 2 if averaged == 1 else 1
    return [_Allowance(fine, most, flicker), _Allowance(coarse, most if averaged == 1 else most / 2, flicker)]


def _mean_since_any_jump(greys: np.ndarray) -> np.ndarray:
    """A mean across a cut, or across a clock's tick, would spread that one change over two steps."""
    if len(greys) < 3:
        return greys[-1]
    jumps = abs(np.diff(greys, axis=0)).max((1, 2))
    return greys[jumps.argmax() + 1 if jumps.max() > 2 * np.sort(jumps)[len(jumps) // 2] else 0 :].mean(0)


def _changed(before: np.ndarray, after: np.ndarray, allowed: _Allowance) -> np.ndarray:
    """Which cells differ by more than light and noise explain."""
    level, change = (before + after) / 2 + 4, after - before
    if abs(change).max() <= allowed.least_noise:
        return np.zeros(level.shape, bool)
    some = slice(None, None, 1 + 6 * (level.size > 4000))
    order = level.ravel()[some].argsort()
    count = max(min(_BANDS, len(order) // _CELLS_IN_A_BAND), 1)
    bands = order[len(order) % count :].reshape(count, -1)
    levels, changes = level.ravel()[some][bands], change.ravel()[some][bands]
    centres, gains = levels[:, levels.shape[1] // 2], _middle(changes / levels)
    # In a tiny picture, a figure fills more than a tenth of the cells. For noise, both quantiles give the same.
    quantile, factor = (0.9, 1) if len(order) >= _CELLS_IN_A_BAND else (0.6, 1.95)
    noise = factor * _middle(abs(changes - gains * levels), quantile)
    noise = np.minimum(_TIMES_THE_NOISE * noise, allowed.most_noise)

    greys, grey = np.arange(264), level.astype(np.intp)
    gain, limit = (np.interp(greys, centres, each[:, 0]) for each in (gains, noise))
    # A codec follows a change of exposure only roughly, and a saturated cell does not follow it at all.
    limit = np.maximum(limit, allowed.least_noise + _SHARE_OF_BRIGHTNESS * greys) + abs(gain) * greys * np.where(
        greys > 200, 1, 0.5
    )
    change -= (gain * greys).astype(np.float32)[grey]
    # A lamp's flicker rolls down in bands, which unlike a figure span most of a row.
    thirds = [0, level.shape[1] // 3, 2 * level.shape[1] // 3]
    by_third = abs(np.add.reduceat(change * level, thirds, 1) / np.add.reduceat(level * level, thirds, 1))
    by_row = np.minimum(by_third.max(1), allowed.flicker * _middle(by_third)[:, 0])
    by_row = np.maximum(by_row, np.maximum(np.roll(by_row, 1), np.roll(by_row, -1)))
    return abs(change) > limit.astype(np.float32)[grey] + by_row[:, None] * level


def _is_text(cells: np.ndarray, frame: av.VideoFrame) -> bool:
    """Whether all these cells lie by white pixels in a margin, as those of a clock that shows fractions of a second."""
    margin = -(-len(cells) // _MARGIN)
    if cells[margin:-margin].any():
        return False
    pixels = frame.reformat(format="gray", threads=1).to_ndarray()
    (height, width), reach = np.divide(pixels.shape, cells.shape), len(pixels) / 24

    def is_by_white(down: int, across: int) -> bool:
        top, left = max(int(down * height - reach), 0), max(int(across * width - 2 * reach), 0)
        return (
            pixels[top : int((down + 1) * height + reach), left : int((across + 1) * width + 2 * reach)].max() > _WHITE
        )

    return all(map(is_by_white, *cells.nonzero()))


def _middle(rows: np.ndarray, quantile: float = 0.5) -> np.ndarray:
    """Each row's quantile, as a column. numpy's own takes ten times as long on rows this short."""
    return np.sort(rows)[:, int(quantile * rows.shape[1]), None]


def _widened(cells: np.ndarray) -> np.ndarray:
    wide = cells.copy()
    wide[1:] |= cells[:-1]
    wide[:-1] |= cells[1:]
    wider = wide.copy()
    wider[:, 1:] |= wide[:, :-1]
    wider[:, :-1] |= wide[:, 1:]
    return wider
