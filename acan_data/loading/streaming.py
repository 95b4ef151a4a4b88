"""Paired batches read straight through the shards, for data too large to keep locally."""

import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from pathlib import Path
from random import Random
from typing import Any, BinaryIO

import numpy as np
import torch
from huggingface_hub import HfFileSystem
from torch import Tensor
from torch.utils.data import IterableDataset, get_worker_info
from webdataset.filters import shuffle
from webdataset.tariterators import group_by_keys, tar_file_expander

from acan_data.errors import AcanError
from acan_data.loading.loader import PairedBatch
from acan_data.loading.paired import Share
from acan_data.loading.views import ClipShape, channels_first, read_resized, training_view
from acan_data.loading.workers import iterate
from acan_data.store.dataset import Dataset, Split, open_dataset
from acan_data.store.manifest import UNLABELLED, shard_name

Clip = tuple[int, bytes]
"""A position in the split, and the MP4 there."""


def streaming_paired_loader(
    data: str | Path,
    source: str,
    target: str,
    *,
    batch_size: int = 8,
    frames: int = 16,
    size: int = 224,
    stride: int = 2,
    flip: bool = False,
    seed: int = 0,
    workers: int = 0,
    rank: int = 0,
    world_size: int = 1,
    shuffle_buffer: int = 200,
) -> Iterator[PairedBatch]:
    """Endless batches, like `paired_loader`'s, but which ones depends on `workers` and `world_size` too."""
    dataset = open_dataset(data, shards=False)
    labelled = dataset.split(source, "train")
    labelled.labelled()  # Refuses a source without labels, on which the stream would never yield.
    pairs = _Pairs(
        ShardStream(dataset, labelled, seed, shuffle_buffer),
        ShardStream(dataset, dataset.split(target, "train").unlabelled(), seed + 1, shuffle_buffer),
        ClipShape(frames, size, stride),
        flip,
        Share(batch_size, rank, world_size),
    )
    return iterate(pairs, workers, pin_memory=False)


def portions(shard_clips: list[int], reader: int, readers: int, epoch: int, seed: int) -> list[tuple[int, range]]:
    """One reader's shards in an epoch, each with the clips to take from it.

    The shuffled shards are laid end to end and cut into equal parts, so there may be more readers than shards. The
    parts rotate, so that every reader gets clips even if there are more readers than those.
    """
    total, part = sum(shard_clips), (reader + epoch) % readers
    start, stop = total * part // readers, total * (part + 1) // readers
    taken = []
    for shard in np.random.default_rng((seed, epoch)).permutation(len(shard_clips)).tolist():
        if clips := range(max(start, 0), min(stop, shard_clips[shard])):
            taken.append((shard, clips))
        start, stop = start - shard_clips[shard], stop - shard_clips[shard]
    return taken


@dataclass(frozen=True)
class ShardStream:
    dataset: Dataset
    split: Split
    seed: int
    shuffle_buffer: int

    def clips(self, reader: int, readers: int) -> Iterator[Clip]:
        sizes = self.dataset.domain(self.split.domain).splits[self.split.name].shard_clips
        for epoch in count():
            in_order = (
                clip
                for shard, clips in portions(sizes, reader, readers, epoch, self.seed)
                for clip in self._read(shard, sum(sizes[:shard]), clips)
            )
            rng = Random(f"{self.seed} {epoch} {reader}")
            yield from shuffle(self.shuffle_buffer, self.shuffle_buffer, rng=rng)(in_order)

    def _read(self, shard: int, first: int, clips: range) -> Iterator[Clip]:
        name = shard_name(self.split.domain, self.split.name, shard)
        try:
            with self._open(name) as file:
                samples = group_by_keys(tar_file_expander([{"url": name, "stream": file}]))
                for place, sample in zip(clips, islice(samples, clips.start, clips.stop), strict=True):
                    yield first + place, self.split.checked(first + place, sample["mp4"])
        except (tarfile.TarError, OSError, ValueError, KeyError) as error:
            raise AcanError(f"The shard {name} is damaged or cannot be read: {error}") from None

    def _open(self, name: str) -> BinaryIO | Any:
        if self.dataset.repo_id is None:
            return (self.dataset.root / name).open("rb")
        return HfFileSystem().open(f"datasets/{self.dataset.repo_id}@{self.dataset.revision}/{name}", "rb")


@dataclass
class _Pairs(IterableDataset[PairedBatch | AcanError]):
    source: ShardStream
    target: ShardStream
    shape: ClipShape
    flip: bool
    share: Share

    def __iter__(self) -> Iterator[PairedBatch | AcanError]:
        info = get_worker_info()
        worker, workers = (info.id, info.num_workers) if info else (0, 1)
        reader, readers = self.share.rank * workers + worker, self.share.world_size * workers
        rng, entries = np.random.default_rng((self.source.seed, reader)), self.source.split.entries
        source = (clip for clip in self.source.clips(reader, readers) if entries[clip[0]].label != UNLABELLED)
        target = self.target.clips(reader, readers)
        try:
            while True:
                sources, targets = list(islice(source, len(self.share))), list(islice(target, len(self.share)))
                labels = torch.tensor([entries[index].label for index, _ in sources])
                yield PairedBatch(
                    self._views(self.source, sources, rng), labels, self._views(self.target, targets, rng)
                )
        except AcanError as error:
            yield error

    def _views(self, stream: ShardStream, clips: list[Clip], rng: np.random.Generator) -> Tensor:
        readers = [
            (partial(read_resized, mp4, self.shape.short_side), stream.split.entries[index]) for index, mp4 in clips
        ]
        return channels_first(
            torch.stack([training_view(read, e.pace, self.shape, rng, self.flip) for read, e in readers])
        )
