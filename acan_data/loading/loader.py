"""`paired_loader`: source and target batches for a training loop of your own."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import torch
from loky import wrap_non_picklable_objects
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.paired import Drawable, PairedBatches, Share
from acan_data.loading.rows import RowClips
from acan_data.loading.views import ClipShape, Stride
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import open_dataset

Transform = Callable[[Tensor], Tensor]


class PairedBatch(NamedTuple):
    """Clips are (B, 3, T, H, W) uint8. There is no field for the target's labels, so they cannot reach training."""

    source: Tensor
    source_labels: Tensor
    target: Tensor


def paired_loader(
    data: Any,
    source: Any,
    target: str | None = None,
    *,
    batch_size: int = 8,
    frames: int = 16,
    size: int = 224,
    stride: Stride = 2,
    flip: bool = False,
    transform: Transform | None = None,
    views: int | tuple[int, int] = 1,
    balanced: bool = False,
    seed: int = 0,
    workers: int = 0,
    cache: str | Path | None = None,
    start: int = 0,
    steps: int | None = None,
    rank: int = 0,
    world_size: int = 1,
) -> Iterator[PairedBatch]:
    """Batches of a source and a target: `steps` of them from step `start`, or without end.

    Call it with a dataset and the names of two domains, or with two splits that `datasets.load_dataset` gave.
    `batch_size` counts the clips of one domain over all `world_size` processes. docs/datasets.md describes the rest.
    """
    shape, share = ClipShape(frames, size, stride), Share(batch_size, rank, world_size)
    if min(counts := (views, views) if isinstance(views, int) else views) < 1:
        raise AcanError(f"A batch needs at least one view of each video, not {views}.")
    sides: list[Drawable]
    if target is not None:
        dataset = open_dataset(data)
        splits = dataset.split(source, "train").labelled(), dataset.split(target, "train").unlabelled()
        cached = FrameCache.filled(Path(cache), dataset.manifest.checksum, shape.short_side, splits) if cache else None
        sides = [Clips(split, shape, flip, cached) for split in splits]
    elif isinstance(source, str):
        raise AcanError('Name both domains, as in paired_loader(data, "day", "night").')
    elif cache:
        raise AcanError('A `cache` needs the dataset itself, as in paired_loader(data, "day", "night", cache=...).')
    else:
        sides = [RowClips(data, shape, flip, is_labelled=True), RowClips(source, shape, flip, is_labelled=False)]
    batches = PairedBatches(sides[:1], sides[1], None, share, seed, balanced, counts)
    load = partial(_batch, batches, transform and wrap_non_picklable_objects(transform), seed)  # A lambda will do.
    return prefetch(load, count(start) if steps is None else range(start, start + steps), workers)


def _batch(batches: PairedBatches, transform: Transform | None, seed: int, step: int) -> PairedBatch:
    draw, positions = batches(step), batches.share.positions(step)

    def finished(side: int, views: Tensor) -> Tensor:
        if transform:
            seeds = ((seed, side, view, position) for view in range(len(views)) for position in positions)
            clips = map(partial(_seeded, transform), map(hash, seeds), views.flatten(0, 1))
            views = torch.stack(list(clips)).unflatten(0, (len(views), -1))
        return views.squeeze(0)

    return PairedBatch(finished(0, draw.source), draw.source_labels, finished(1, draw.target))


def _seeded(transform: Transform, seed: int, clip: Tensor) -> Tensor:
    """What the transform draws from torch depends on the clip's place alone, and not on the workers."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        return transform(clip)
