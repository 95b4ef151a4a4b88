"""Choosing videos. The choice is a pure function of the seed and a position in an endless sequence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

# Each use of the seed gets its own stream of random numbers.
SOURCE, TARGET = 0, 1
_ORDER, _AUGMENTATION = 1, 2


class Pick(NamedTuple):
    """A video, by its position in a split, and the random numbers that choose its frames and crop."""

    video: int
    rng: np.random.Generator


class Stream:
    """One side's endless sequence of picks. Streams of one seed differ by their `side`."""

    def __init__(self, labels: Sequence[int], seed: int, side: int, balanced: bool = False) -> None:
        self.labels, self.seed, order_seed = labels, (seed, side, _AUGMENTATION), (seed, side, _ORDER)
        self.order = ClassBalanced(labels, order_seed) if balanced else Shuffled(len(labels), order_seed)

    def picks(self, positions: range) -> list[Pick]:
        return [Pick(self.order[position], np.random.default_rng((*self.seed, position))) for position in positions]


@dataclass(frozen=True)
class Shuffled:
    """Pass after pass over all the videos, each in a new order."""

    count: int
    seed: tuple[int, ...]

    def __getitem__(self, position: int) -> int:
        epoch, place = divmod(position, self.count)
        return int(_permutation(self.count, (*self.seed, epoch))[place])


class ClassBalanced:
    """Round after round of one video from each class, so that small classes repeat sooner than large ones."""

    def __init__(self, labels: Sequence[int], seed: tuple[int, ...]) -> None:
        self.members = [np.flatnonzero(np.equal(labels, label)) for label in np.unique(labels)]
        self.classes, self.seed = Shuffled(len(self.members), seed), seed

    def __getitem__(self, position: int) -> int:
        chosen = self.classes[position]
        members = self.members[chosen]
        return int(members[Shuffled(len(members), (*self.seed, chosen, 1))[position // len(self.members)]])


@lru_cache(maxsize=1024)
def _permutation(count: int, seed: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)
