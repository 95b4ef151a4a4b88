"""A split's videos as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.cache import FrameCache
from acan_data.loading.views import ClipShape, channels_first, read_resized, scoring_views, training_view
from acan_data.store.dataset import Split


@dataclass(frozen=True)
class Clips:
    split: Split
    shape: ClipShape
    flip: bool = False
    cache: FrameCache | None = None

    def __len__(self) -> int:
        return len(self.split)

    def for_training(self, index: int, rng: np.random.Generator) -> Tensor:
        return training_view(partial(self._read, index), self.split.entries[index].frames, self.shape, rng, self.flip)

    def for_scoring(self, index: int, count: int) -> Tensor:
        return scoring_views(partial(self._read, index), self.split.entries[index].frames, self.shape, count)

    def batched(self, views: list[Tensor]) -> Tensor:
        """Training views as one (B, 3, T, H, W) tensor."""
        return channels_first(torch.stack(views))

    def _read(self, index: int, positions: Sequence[int]) -> Tensor:
        if self.cache:
            return self.cache.read(self.split, index, positions)
        try:
            return read_resized(self.split.read(index), self.shape.short_side, positions)
        except VideoError as error:
            name = self.split.entries[index].name
            raise AcanError(f"The clip {name} in {self.split.shard_of(index)} {error}.") from None
