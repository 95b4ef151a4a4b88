"""A split's frozen features, as one table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from acan_data.loading.order import Pick
from acan_data.store.dataset import Split


@dataclass(frozen=True)
class FeatureTable:
    split: Split
    views: int
    read: Callable[[int, int], Tensor]
    """The row of a video's view, from the store. So a table need not fit in memory."""

    @property
    def labels(self) -> list[int]:
        return self.split.labels

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor:
        """(views, B, clips of a video, width): different stored views of each picked video."""
        firsts = [(pick.video, int(pick.rng.integers(self.views))) for pick in picks]
        rows = [self.read(video, (first + view) % self.views) for view in range(views) for video, first in firsts]
        return torch.stack(rows).unflatten(0, (views, -1))

    def for_scoring(self, index: int, count: int) -> Tensor:
        return torch.stack([self.read(index, view) for view in range(count)])

    def whole(self) -> Tensor:
        """(videos, views, clips of a video, width)"""
        rows = torch.empty(len(self.split), self.views, *self.read(0, 0).shape)
        for index in range(len(rows)):
            rows[index] = self.for_scoring(index, self.views)
        return rows
