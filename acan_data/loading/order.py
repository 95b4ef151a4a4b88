"""Choosing videos. The choice is a pure function of the seed and a position in an endless sequence."""

from collections.abc import Sequence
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
