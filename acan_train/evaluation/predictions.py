"""A model's class probabilities for every video of a split."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.methods import LinearHead, Table
from acan_train.models.model import Answers, Model
from acan_train.models.reading import Loader, Reader, Videos
from acan_train.runtime import processes


def predict_split(model: Model, split: Split, reader: Reader, views: int | None = None) -> Answers:
    count = views or model.config.test_clips
    loader = model.inputs.for_scoring(split, reader, count)
    return Answers(*map_videos(partial(model.answers, views=count), model, loader, count))


def predict_sample(model: Model, split: Split, reader: Reader) -> Answers:
    """The answers for one view of each of a split's first clips: as many as are cheap to read."""
    return predict_split(model, split.first(model.inputs.max_clips), reader, views=1)


@torch.no_grad()
def head_table(model: Model, split: Split, reader: Reader) -> Table:
    """What the model's linear head reads for a split's first clips, as (videos, width) rows, and their labels."""
    method, split = model.method, split.first(model.inputs.max_clips)
    assert isinstance(method, LinearHead)

    def features(inputs: Tensor) -> list[Tensor]:
        return [method.head_inputs(inputs).unflatten(0, (-1, reader.views)).mean(1).cpu()]

    (rows,) = map_videos(features, model, model.inputs.for_training(split, reader), reader.views)
    return Table(rows.to(model.device), torch.tensor(split.labels, device=model.device))


def map_videos(answer: Callable[[Tensor], Sequence[Tensor]], model: Model, loader: Loader, views: int) -> list[Tensor]:
    """`answer` turns a batch of what the method reads into tensors with a row for each video.

    Each video goes to exactly one process, and all processes get the whole result.
    """
    split, size = loader.videos.split, max(model.inputs.views_a_pass // views, 1)
    batches = [range(len(split))[first : first + size] for first in range(0, len(split), size)]
    mine, pins = batches[processes.rank() :: processes.world_size()], model.device.type == "cuda" and loader.workers > 0
    loaded = prefetch(partial(_views, loader.videos, views), mine, loader.workers, pins)
    shown = progress(f"Predicting {split.domain}/{split.name}", "batch", loaded, total=len(mine), delay=1)
    answers = processes.interleave([answer(loader.prepare(clips)) for clips in shown])
    return list(map(torch.cat, zip(*answers, strict=True)))


def _views(videos: Videos, count: int, batch: range) -> Tensor:
    return torch.cat([videos.for_scoring(index, count) for index in batch])


def not_trained_on(split: Split, labelled_clips: Collection[str]) -> Split:
    """A clip whose label was learned is never scored, in whichever split a copy of it lies."""
    learned = set(labelled_clips)
    if not (rest := split.where(lambda entry: entry.content not in learned)).entries:
        raise AcanError(f"Every clip of {split.domain}/{split.name} was labelled for training, so none can be scored.")
    return rest
