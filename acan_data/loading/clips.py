"""A split's videos as tensors."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from acan_data.errors import AcanError, VideoError
from acan_data.loading.cache import FrameCache
from acan_data.loading.order import Pick
from acan_data.loading.views import ClipShape, FrameReader, channels_first, reader_of, scoring_views, training_view
from acan_data.store.dataset import Split

_MOST_FRAMES_HELD = 200


@dataclass(frozen=True)
class Clips:
    split: Split
    shape: ClipShape
    flip: bool = False
    cache: FrameCache | None = None

    def __len__(self) -> int:
        return len(self.split)

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor:
        """(views, B, 3, T, H, W): random training clips of each picked video."""
        drawn = [self._random_view(pick) for _ in range(views) for pick in picks]
        return channels_first(torch.stack(drawn).unflatten(0, (views, -1)))

    def for_scoring(self, index: int, count: int) -> Tensor:
        with self._reading(index) as read:
            return scoring_views(read, self.split.entries[index].pace, self.shape, count)

    def _random_view(self, pick: Pick) -> Tensor:
        with self._reading(pick.video) as read:
            return training_view(read, self.split.entries[pick.video].pace, self.shape, pick.rng, self.flip)

    @contextmanager
    def _reading(self, index: int) -> Iterator[FrameReader]:
        entry = self.split.entries[index]
        try:
            if self.cache:
                yield partial(self.cache.read, self.split, index)
            else:  # A timed view is read after the first view, and so would decode most of a short clip again.
                is_read_twice = self.shape.timed_view and entry.frames <= _MOST_FRAMES_HELD
                yield reader_of(self.split.read(index), entry.frames if is_read_twice else None)
        except VideoError as error:
            raise AcanError(f"The clip {entry.name} in {self.split.shard_of(index)} {error}.") from None
