"""Source and target clips side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.order import ClassBalanced, Shuffled
from acan_data.loading.views import ClipShape
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import open_dataset

# Each use of the seed gets its own stream of random numbers.
_SOURCE, _TARGET = 0, 1
_ORDER, _AUGMENTATION = 1, 2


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
    """Maps a step to its batch. Without a target, `batch.target` holds no clips and none are decoded."""

    def __init__(self, source: Clips, target: Clips | None, share: Share, seed: int, balanced: bool = False) -> None:
        self.source, self.target, self.share, self.seed = source, target, share, seed
        labels, order_seed = [entry.label for entry in source.split.entries], (seed, _SOURCE, _ORDER)
        self.source_order = ClassBalanced(labels, order_seed) if balanced else Shuffled(len(labels), order_seed)
        self.target_order = Shuffled(len(target or ()), (seed, _TARGET, _ORDER))

    def __call__(self, step: int) -> PairedBatch:
        positions = self.share.positions(step)
        chosen = {position: self.source_order[position] for position in positions}
        source = self._load(self.source, _SOURCE, chosen)
        labels = torch.tensor([self.source.split.entries[index].label for index in chosen.values()])
        if self.target is None:
            return PairedBatch(source, labels, source[:0])
        chosen = {position: self.target_order[position] for position in positions}
        return PairedBatch(source, labels, self._load(self.target, _TARGET, chosen))

    def _load(self, clips: Clips, side: int, chosen: dict[int, int]) -> Tensor:
        views = [
            clips.for_training(index, np.random.default_rng((self.seed, side, _AUGMENTATION, position)))
            for position, index in chosen.items()
        ]
        return clips.batched(views)


def paired_loader(
    data: str | Path,
    source: str,
    target: str,
    *,
    batch_size: int = 8,
    frames: int = 16,
    size: int = 224,
    stride: int = 2,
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
