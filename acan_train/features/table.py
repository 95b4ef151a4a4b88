"""A split's frozen features, as one table."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from acan_data.loading.order import Pick
from acan_data.store.dataset import Split
from acan_train.features.backbones import Parts, joined


@dataclass(frozen=True)
class FeatureTable:
    split: Split
    cells: list[list[list[Parts]]]
    """By video, view and backbone. They lie in the store's files, so a table of taps need not fit in memory."""

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor:
        """(views, B, clips of a video, width): different stored views of each picked video."""
        stored = len(self.cells[0])
        firsts = [(pick.video, int(pick.rng.integers(stored))) for pick in picks]
        rows = [joined(self.cells[video][(first + view) % stored]) for view in range(views) for video, first in firsts]
        return torch.stack(rows).unflatten(0, (views, -1))

    def for_scoring(self, index: int, count: int) -> Tensor:
        return torch.stack([joined(view) for view in self.cells[index][:count]])

    def whole(self) -> Tensor:
        """(videos, views, clips of a video, width)"""
        return torch.stack([self.for_scoring(index, len(views)) for index, views in enumerate(self.cells)])
