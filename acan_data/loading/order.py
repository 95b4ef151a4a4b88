"""Choosing videos. The choice is a pure function of the seed and a position in an endless sequence."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Shuffled:
    """Pass after pass over all the videos, each in a new order."""

    count: int
    seed: tuple[int, ...]

    def __getitem__(self, position: int) -> int:
        epoch, place = divmod(position, self.count)
        return int(_permutation(self.count, (*self.seed, epoch))[place])


@lru_cache(maxsize=1024)
def _permutation(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
