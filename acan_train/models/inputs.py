"""A split's videos as a model's method reads them: pixels, or a table of frozen features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from torch import Tensor

from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.order import Pick
from acan_data.store.dataset import Dataset, Split
from acan_train.encoders.normalisation import Levelling
from acan_train.features.backbones import Backbones
from acan_train.features.encoding import Encoding, View
from acan_train.features.table import FeatureTable
from acan_train.models.model import Model


class Videos(Protocol):
    """What `Clips` and a `FeatureTable` both offer. It stays on the host, so worker processes can use it."""

    @property
    def split(self) -> Split: ...

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor: ...

    def for_scoring(self, index: int, count: int) -> Tensor: ...


class Inputs(NamedTuple):
    videos: Videos
    prepare: Callable[[Tensor], Tensor]
    """From a batch of them to what the method reads, on its device."""
    workers: int


@dataclass(frozen=True)
class PixelReader:
    model: Model
    dataset: Dataset
    workers: int
    flip: bool
    cache: Path | None

    def training(self, split: Split, levelling: Levelling) -> Inputs:
        clips = Clips(split, self.model.config.shape, self.flip)
        if self.cache:
            frames = FrameCache.filled(self.cache, self.dataset.manifest.checksum, clips.shape.short_side, [split])
            clips = replace(clips, cache=frames)
        return Inputs(clips, partial(self.model.from_pixels, levelling=levelling), self.workers)

    scoring = training


@dataclass(frozen=True)
class FeatureReader:
    model: Model
    backbones: Backbones
    workers: int
    flip: bool
    training_views: int

    def training(self, split: Split, levelling: Levelling) -> Inputs:
        return Inputs(self.training_table(split, levelling), self.model.from_rows, workers=0)

    def scoring(self, split: Split, levelling: Levelling) -> Inputs:
        count = self.model.config.test_clips
        views = [View(number=number, out_of=count) for number in range(count)]
        return Inputs(self._table(split, levelling, views), self.model.from_rows, workers=0)

    def training_table(self, split: Split, levelling: Levelling) -> FeatureTable:
        return self._table(split, levelling, [View(draw) for draw in range(self.training_views)])

    def _table(self, split: Split, levelling: Levelling, views: list[View]) -> FeatureTable:
        encoding = Encoding(self.backbones, levelling, self.model.method.needs_tap, self.model.cache)
        return encoding.table(Clips(split, self.model.config.shape, self.flip), views, self.workers)


Reader = PixelReader | FeatureReader


def reader_for(
    model: Model, dataset: Dataset, workers: int, cache: Path | None = None, flip: bool = False, views: int = 1
) -> Reader:
    """`views` is how many of each training video a frozen model stores."""
    if model.frozen is None:
        return PixelReader(model, dataset, workers, flip, cache)
    model.cache = cache or model.cache
    return FeatureReader(model, model.frozen, workers, flip, views)
