"""Source and target clips side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.order import SOURCE, TARGET, Stream
from acan_data.loading.views import ClipShape, Stride
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import open_dataset


class PairedBatch(NamedTuple):
    """Clips are (B, 3, T, H, W) uint8. There is no field for the target's labels, so they cannot reach training."""

    source: Tensor
    source_labels: Tensor
    target: Tensor


@dataclass(frozen=True)
class Share:
    """One process's slice of a global batch."""

    batch_size: int
    rank: int = 0
    world_size: int = 1

    def __post_init__(self) -> None:
        if self.batch_size < 1 or self.batch_size % self.world_size:
            raise AcanError(f"The batch size {self.batch_size} cannot be shared by {self.world_size} processes.")
        if not 0 <= self.rank < self.world_size:
            raise AcanError(f"The rank {self.rank} is not one of {self.world_size} processes.")

    def __len__(self) -> int:
        return self.batch_size // self.world_size

    def positions(self, step: int) -> range:
        first = step * self.batch_size + self.rank * len(self)
        return range(first, first + len(self))


class PairedBatches:
    """Maps a step to its batch."""

    def __init__(self, source: Clips, target: Clips, share: Share, seed: int, balanced: bool = False) -> None:
        self.source, self.target, self.share = source, target, share
        self.source_stream = Stream(source.split.labels, seed, SOURCE, balanced)
        self.target_stream = Stream(target.split.labels, seed, TARGET)

    def __call__(self, step: int) -> PairedBatch:
        source, target = (side.picks(self.share.positions(step)) for side in (self.source_stream, self.target_stream))
        labels = torch.tensor([self.source.split.entries[pick.video].label for pick in source])
        return PairedBatch(self.source.draw(source)[0], labels, self.target.draw(target)[0])


def paired_loader(
    data: str | Path,
    source: str,
    target: str,
    *,
    batch_size: int = 8,
    frames: int = 16,
    size: int = 224,
    stride: Stride = 2,
    flip: bool = False,
    balanced: bool = False,
    seed: int = 0,
    workers: int = 0,
    cache: str | Path | None = None,
    start: int = 0,
    steps: int | None = None,
    rank: int = 0,
    world_size: int = 1,
) -> Iterator[PairedBatch]:
    """Batches from the two domains' training splits: `steps` of them from step `start`, or without end.

    `batch_size` counts the clips of one domain over all `world_size` processes. `balanced` draws the source's
    classes equally often. `cache` is a folder for decoded frames, which gives the same batches faster.
    """
    dataset, shape = open_dataset(data), ClipShape(frames, size, stride)
    share = Share(batch_size, rank, world_size)
    splits = dataset.split(source, "train").labelled(), dataset.split(target, "train").unlabelled()
    cached = FrameCache.filled(Path(cache), dataset.manifest.checksum, shape.short_side, splits) if cache else None
    labelled, unlabelled = (Clips(split, shape, flip, cached) for split in splits)
    batches = PairedBatches(labelled, unlabelled, share, seed, balanced)
    return prefetch(batches, count(start) if steps is None else range(start, start + steps), workers)
