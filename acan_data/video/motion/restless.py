"""Learning what always moves, place by place. A place is a coarse cell."""

from collections import deque

import numpy as np

from acan_data.video.motion.changes import COARSER, Change, Grids, coarsened, contrast_of, widened

_SECONDS_KEPT, _SECONDS_TO_LEARN, _SECONDS_FOR_A_CLOCK = 60, 10, 2
_SECONDS_BETWEEN_UPDATES, _SECONDS_OF_AN_EVENT = 3, 5
_OFTEN, _ALWAYS = 0.25, 0.85
"""As shares of the seconds."""
_STEPS_OF_A_COUNTER = 0.7
"""Before anything is learned, a place that has changed in this share of all steps may be a clock."""
_MARGIN, _SHARE_OF_A_COARSE_CELL = 1.5, 0.75
_LARGEST_SCREEN, _TALLEST_CLOCK = 0.12, 1 / 6
"""As shares of the picture's area, and of its height."""
_HARDLY_ANY, _WIDE_DRIZZLE = 0.02, 0.4
"""As shares of the places."""
_MOST_FOR_WEATHER = 25
"""In grey levels of a coarse cell. Rain averages out over one, and a car or a person does not."""


class Restless:
    """How much change is usual at each place. Three kinds of it are not motion.

    - Where a place often changes, as much as a small shift of its own pattern gives: a branch, or a pole that shakes.
    - In a small area that always changes, any: a screen, or a clock.
    - In a wide area that always changes, what is thin or faint: rain, but not the cars on a busy road.
    """

    def __init__(self) -> None:
        self.seconds = deque[np.ndarray](maxlen=_SECONDS_KEPT)
        """For each second, by place: the largest fine, coarse and solid change, the fine and coarse contrast, and
        whether it was part of an event."""
        self.largest, self.since, self.count = np.zeros(0), 0.0, 0
        self.steps, self.steps_changed = 0, np.zeros(0)
        self.allowance = np.zeros(0)
        """By place, for fine, coarse and solid changes."""

    @property
    def is_unsure(self) -> bool:
        """Something may have moved from the very start, and it is too early to tell whether it always does."""
        if not _SECONDS_FOR_A_CLOCK <= self.count < _SECONDS_TO_LEARN:
            return self.count < _SECONDS_FOR_A_CLOCK
        return bool(self._always(1).any() or self._drizzle().mean() > _LARGEST_SCREEN)

    @property
    def is_calm(self) -> np.ndarray:
        """By place. In rain, or under a camera that shakes, none is."""
        return (self.allowance[0] == 0) & ((self.allowance[0] > 0).mean() <= 2 * _LARGEST_SCREEN)

    @property
    def has_only_rain(self) -> np.ndarray:
        """By place: thin changes are ignored there, and hardly any coarse ones are usual anywhere."""
        return np.isinf(self.allowance[0]) & ~self.allowance[1:].any(0) & ((self.allowance[1] > 0).mean() < _HARDLY_ANY)

    def unusual(self, amounts: Grids) -> Grids:
        """Which fine and which coarse cells have changed by more than is usual there."""
        fine, coarse = amounts
        if not (fine.any() and self.allowance.any()):
            return [fine > 0, coarse > self.allowance[1]]
        for_fine, for_solid = self.allowance[::2].repeat(COARSER, 1).repeat(COARSER, 2)
        return [(fine > for_fine) | (_solid(fine) > for_solid), coarse > self.allowance[1]]

    def learn(self, change: Change, in_events: np.ndarray) -> None:
        """`in_events` are the places of events under way. A much used door must not count as a branch."""
        fine, coarse = change.amounts
        amounts = np.array(
            [coarsened(fine), coarse, coarsened(_solid(fine))] if fine.any() else [0 * coarse, coarse, 0 * coarse]
        )
        if not self.largest.size:
            self.allowance, self.largest, self.since = np.zeros_like(amounts), amounts, change.time
            self.steps_changed = np.zeros_like(coarse)
        self.largest = np.maximum(self.largest, amounts)
        if self.count < _SECONDS_TO_LEARN:
            self.steps, self.steps_changed = self.steps + 1, self.steps_changed + widened(amounts.max(0) > 0)
        if change.time >= self.since + 1:
            fine, coarse = map(contrast_of, change.picture)
            second = [
                *map(widened, self.largest),
                widened(coarsened(fine)),
                _SHARE_OF_A_COARSE_CELL * coarse,
                widened(in_events),
            ]
            self.seconds.append(np.ceil(second).astype(np.int16))
            self.largest, self.since, self.count = np.zeros_like(amounts), change.time, self.count + 1
            is_due = self.count <= _SECONDS_TO_LEARN or self.count % _SECONDS_BETWEEN_UPDATES == 0
            if is_due and self.count >= _SECONDS_FOR_A_CLOCK:
                self.allowance = self._allowance(np.array(self.seconds))

    def _always(self, share: float, kinds: slice = slice(2)) -> np.ndarray:
        return np.mean([second[kinds].any(0) for second in self.seconds], 0) >= share

    def _drizzle(self) -> np.ndarray:
        """The places with only thin changes lately, if there were some in every second. Few drops hit any one."""
        thin = np.array([(second[0] > 0) & (second[2] == 0) for second in list(self.seconds)[-_SECONDS_TO_LEARN:]])
        return thin.max(0) & thin.any((1, 2)).all()

    def _allowance(self, history: np.ndarray) -> np.ndarray:
        allowance, is_learned = np.zeros_like(self.allowance), self.count >= _SECONDS_TO_LEARN
        often = min(max(int(_OFTEN * len(history)), _SECONDS_OF_AN_EVENT), len(history) - 1)
        is_drizzle = self._drizzle().mean() > _WIDE_DRIZZLE
        if not (is_drizzle or (history[:, :2].any(1).sum(0) > often).any()):
            return allowance
        from scipy import ndimage  # Late, because an empty scene never needs it.

        is_always = self._always(_ALWAYS) if is_learned else self.steps_changed >= _STEPS_OF_A_COUNTER * self.steps
        if is_learned:
            changes, contrasts = np.moveaxis(history[:, :3], 0, -1), np.median(history[::3, 3:5], 0)[[0, 1, 0]]
            counts = is_always[..., None] | (np.moveaxis(history[:, 5], 0, -1) == 0)
            usual = _MARGIN * np.sort(changes * counts)[..., -1 - often]
            allowance, weather = np.minimum(usual, contrasts), is_always
            if (is_often := usual.any(0) | is_drizzle).mean() > _LARGEST_SCREEN:
                weather, is_always = widened(widened(widened(is_often))), self._always(_ALWAYS, slice(1, 3))
            coarse = np.minimum(widened(widened(usual[1])), _MOST_FOR_WEATHER)
            allowance = np.maximum(allowance, np.where(weather, [coarse + np.inf, coarse, usual[2]], 0))
        areas, _ = ndimage.label(is_always, np.ones((3, 3)))
        for rows, columns in ndimage.find_objects(areas):
            share, height = areas[rows, columns].size / areas.size, (rows.stop - rows.start - 2) / len(areas)
            if share <= _LARGEST_SCREEN and (is_learned or height <= _TALLEST_CLOCK):
                allowance[:, rows, columns] = np.inf
        return allowance


def _solid(fine: np.ndarray) -> np.ndarray:
    """The change that fills a square of four cells. A streak of rain is too thin for that."""
    pairs = np.minimum(fine[1:], fine[:-1])
    return np.pad(np.minimum(pairs[:, 1:], pairs[:, :-1]), (0, 1))
