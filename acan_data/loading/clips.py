"""A split's videos as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.cache import FrameCache
from acan_data.loading.order import Pick
from acan_data.loading.views import ClipShape, drawn, read_resized, scoring_views, training_view
from acan_data.store.dataset import Split


@dataclass(frozen=True)
class Clips:
    split: Split
    shape: ClipShape
    flip: bool = False
    cache: FrameCache | None = None

    def __len__(self) -> int:
        return len(self.split)

    @property
    def labels(self) -> list[int]:
        return self.split.labels

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor:
        return drawn(self._random_view, picks, views)

    def for_scoring(self, index: int, count: int) -> Tensor:
        return scoring_views(partial(self._read, index), self.split.entries[index].pace, self.shape, count)

    def _random_view(self, pick: Pick) -> Tensor:
        pace = self.split.entries[pick.video].pace
        return training_view(partial(self._read, pick.video), pace, self.shape, pick.rng, self.flip)

    def _read(self, index: int, positions: Sequence[int]) -> Tensor:
        if self.cache:
            return self.cache.read(self.split, index, positions)
        try:
            return read_resized(self.split.read(index), self.shape.short_side, positions)
        except VideoError as error:
            name = self.split.entries[index].name
            raise AcanError(f"The clip {name} in {self.split.shard_of(index)} {error}.") from None
