"""Which parts of a picture have changed by more than noise, flicker and a change of exposure explain."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from acan_data.video.motion.shake import aligned
from acan_data.video.pictures import deep_format

STEP = 0.24
"""The least seconds between two frames that are compared."""
SLOW_STEP = 0.95
"""The same, for motion that is too slow to show in one step."""
COARSER = 4
"""A coarse cell has this many fine ones a side. Fine cells show a small figure, and coarse ones a faint one."""
TINY = 100
"""A picture with a shorter side has too few pixels to average noise away, so the frames of a step are averaged too."""
_MOST_CELLS_DOWN, _USUAL_CELLS_DOWN, _USUAL_PIXELS_A_CELL = 144, 96, 5
_BANDS, _CELLS_IN_A_BAND = 6, 100
"""Of brightness. Noise and a change of exposure both depend on it."""
_TIMES_THE_NOISE = 3.5
"""Of the change that nine in ten cells stay within. A codec leaves many cells as they were, so a median is too low."""
LEAST_CHANGES, _CERTAIN_CHANGE = (9.0, 2.0), 12.0
"""In grey levels. The least are for fine and for coarse cells."""
SHARE_OF_BRIGHTNESS, _BRIGHT = 0.06, 200
_WIDESPREAD, _SECONDS_OF_A_SHAKE = 0.2, 6
"""If this share of the rows and of the columns have a change, it may be a shake, which then lasts a while."""
_LEFT_BY_A_SHAKE = 0.15
"""As a share of the contrast nearby."""
_MOST_IN_ONE_STEP = 0.45
"""Of a slow change. If more of it came at once, it was a jump."""

Grids = list[np.ndarray]
"""Grey levels, or changes of them, in fine cells and in coarse ones."""


class Change(NamedTuple):
    time: float
    picture: Grids
    amounts: Grids
    """Since the step before. They are 0 where light or noise explain them."""
    drift: Grids | None = None
    """Once in a slow step: what has changed gradually, and in the same direction in the last two of them."""
    shakes: bool = False
    """The camera has shaken lately."""


class _Allowance(NamedTuple):
    """What a change may be put down to, other than motion."""

    least_noise: float
    most_noise: float
    """In grey levels."""
    flicker: float
    """How much more a row's bright parts may flicker than the rest, which a codec follows less closely."""


class _SlowStep(NamedTuple):
    time: float
    picture: Grids
    gradual: Grids


class Changes:
    """Give it the frames of each `STEP` in turn."""

    def __init__(self, shape: tuple[int, int] = (0, 0)) -> None:
        """`shape` is in fine cells. By default, the first frame decides it."""
        self.scaler, self.shape = VideoReformatter(), shape
        self.picture: Grids = []
        self.frames, self.sharp_scaler = deque[av.VideoFrame](maxlen=2), VideoReformatter()
        self.shakes_until = -np.inf
        self.jumps: Grids = []
        """The largest change in one step, since the last slow step."""
        self.slow_steps = deque[_SlowStep](maxlen=2)

    def __call__(self, frames: Sequence[av.VideoFrame], time: float) -> Change:
        is_tiny = min(frames[-1].height, frames[-1].width) < TINY
        earlier, self.picture = self.picture, self._grids(frames if is_tiny else frames[-1:])
        self.frames.append(frames[-1])
        if not earlier:
            self.jumps = list(map(np.zeros_like, self.picture))
            self.slow_steps.append(_SlowStep(time, self.picture, self.jumps))
            return Change(time, self.picture, self.jumps)
        # Where the whole picture moves, the motion itself looks like noise. But only noise differs from cell to cell.
        roughness = _middle(abs(np.diff((self.picture[0] - earlier[0])[::6], 2)).reshape(1, -1), 0.9)[0, 0] / 6**0.5
        allowances = _allowances(roughness, len(frames) if is_tiny else 1)
        amounts = _amounts(earlier, self.picture, allowances)
        if not is_tiny:
            amounts = self._without_shake(amounts, time, allowances)
        self.jumps = list(map(np.maximum, self.jumps, map(abs, map(np.subtract, self.picture, earlier))))
        drift = self._drift(time, allowances) if time >= self.slow_steps[-1].time + SLOW_STEP else None
        return Change(time, self.picture, amounts, drift, time < self.shakes_until)

    def _without_shake(self, amounts: Grids, time: float, allowances: list[_Allowance]) -> Grids:
        if not (_is_widespread(amounts) or time < self.shakes_until):
            return amounts
        sharp = COARSER * self.shape[0], COARSER * self.shape[1]
        before, after = (_grey(frame, self.sharp_scaler, sharp) for frame in self.frames)
        first, second = ([fine, _means(fine)] for fine in map(_means, (aligned(before, after), after)))
        left = _amounts(first, second, allowances)
        left[0] *= left[0] > _LEFT_BY_A_SHAKE * contrast_of(second[0])  # Less than a pixel of it remains.
        if sum(map(np.sum, left)) < sum(map(np.sum, amounts)) / 3:
            self.shakes_until = time + _SECONDS_OF_A_SHAKE
        return left if time < self.shakes_until else amounts

    def _drift(self, time: float, allowances: list[_Allowance]) -> Grids:
        last, changes = self.slow_steps[-1], list(map(_changed, self.slow_steps[-1].picture, self.picture, allowances))
        gradual = [own * (jump < _MOST_IN_ONE_STEP * abs(own)) for own, jump in zip(changes, self.jumps, strict=True)]
        self.slow_steps.append(_SlowStep(time, self.picture, gradual))
        self.jumps = list(map(np.zeros_like, self.picture))
        return [
            now * ((now > 0) & widened(before > 0)) - now * ((now < 0) & widened(before < 0))
            for now, before in zip(gradual, last.gradual, strict=True)
        ]

    def _grids(self, frames: Sequence[av.VideoFrame]) -> Grids:
        frame = frames[-1]
        if not self.shape[0]:
            short = min(frame.height, frame.width)
            side = COARSER * max(min(short / _USUAL_CELLS_DOWN, _USUAL_PIXELS_A_CELL), short / _MOST_CELLS_DOWN, 2)
            self.shape = COARSER * max(round(frame.height / side), 2), COARSER * max(round(frame.width / side), 2)
        fine = _mean_since_any_jump(np.array([_grey(each, self.scaler, self.shape) for each in frames]))
        return [fine, _means(fine)]


def _grey(frame: av.VideoFrame, scaler: VideoReformatter, shape: tuple[int, int]) -> np.ndarray:
    grey = (
        scaler.reformat(frame, *shape[::-1], "gray16le", interpolation="AREA", threads=1)
        .to_ndarray()
        .astype(np.float32)
    )
    if deep_format(frame):  # A thermal scene uses few of its counts.
        return (grey - grey.min()) * (_BRIGHT / max(float(np.ptp(grey)), 256))
    return np.divide(grey, 257, out=grey)


def _means(fine: np.ndarray) -> np.ndarray:
    return coarsened(fine, np.add) / COARSER**2


def _amounts(before: Grids, after: Grids, allowances: list[_Allowance]) -> Grids:
    return list(map(abs, map(_changed, before, after, allowances)))


def _is_widespread(amounts: Grids) -> bool:
    places = coarsened(amounts[0]) + amounts[1] > 0 if amounts[0].any() else amounts[1] > 0
    return bool(places.any(0).mean() > _WIDESPREAD < places.any(1).mean())


def contrast_of(grid: np.ndarray) -> np.ndarray:
    """The range of each cell and its neighbours."""
    return widened(grid) - widened(grid, np.minimum)


def coarsened(fine: np.ndarray, join: np.ufunc = np.maximum) -> np.ndarray:
    rows = join.reduce(fine.reshape(-1, COARSER, fine.shape[1]), 1)
    return join.reduce([rows[:, at::COARSER] for at in range(COARSER)])


def widened(cells: np.ndarray, join: np.ufunc = np.maximum) -> np.ndarray:
    """Each cell's largest value among its eight neighbours and itself. With `np.minimum`, its least."""
    for _ in range(2):
        wide = cells.copy("K")
        join(wide[1:], cells[:-1], out=wide[1:])
        join(wide[:-1], cells[1:], out=wide[:-1])
        cells = wide.T
    return cells


def _allowances(roughness: float, averaged: int) -> list[_Allowance]:
    """For fine and for coarse cells. Averaging frames lowers both noise and flicker."""
    (fine, coarse), certain = np.divide(LEAST_CHANGES, averaged**0.5), _CERTAIN_CHANGE / averaged**0.5
    most, flicker = max(certain, _TIMES_THE_NOISE * roughness), 2 if averaged == 1 else 1
    return [_Allowance(fine, most, flicker), _Allowance(coarse, most if averaged == 1 else most / 2, flicker)]


def _mean_since_any_jump(greys: np.ndarray) -> np.ndarray:
    """A mean across a cut, or across a clock's tick, would spread that one change over two steps."""
    if len(greys) < 3:
        return greys[-1]
    jumps = abs(np.diff(greys, axis=0)).max((1, 2))
    return greys[jumps.argmax() + 1 if jumps.max() > 2 * np.sort(jumps)[len(jumps) // 2] else 0 :].mean(0)


def _changed(before: np.ndarray, after: np.ndarray, allowed: _Allowance) -> np.ndarray:
    """Each cell's change, or 0 where light and noise explain it."""
    level, change = (before + after) / 2 + 4, after - before
    if abs(change).max() <= allowed.least_noise:
        return np.zeros_like(level)
    some = slice(None, None, 1 if level.size <= 4000 else 7 if level.size <= 20_000 else 17)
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
    limit = np.maximum(limit, allowed.least_noise + SHARE_OF_BRIGHTNESS * greys) + abs(gain) * greys * np.where(
        greys > _BRIGHT, 1, 0.5
    )
    change -= (gain * greys).astype(np.float32)[grey]
    if (abs(change) <= (limits := limit.astype(np.float32)[grey])).all():
        return np.zeros_like(level)
    # A lamp's flicker rolls down in bands, which unlike a figure span most of a row.
    thirds = [0, level.shape[1] // 3, 2 * level.shape[1] // 3]
    by_third = abs(np.add.reduceat(change * level, thirds, 1) / np.add.reduceat(level * level, thirds, 1))
    by_row = np.minimum(by_third.max(1), allowed.flicker * _middle(by_third)[:, 0])
    by_row = np.maximum(by_row, np.maximum(np.roll(by_row, 1), np.roll(by_row, -1)))
    return change * (abs(change) > limits + by_row[:, None] * level)


def _middle(rows: np.ndarray, quantile: float = 0.5) -> np.ndarray:
    """Each row's quantile, as a column. numpy's own takes ten times as long on rows this short."""
    return np.sort(rows)[:, int(quantile * rows.shape[1]), None]
