"""A model's class probabilities for every video of a split."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.models.inputs import Answers, Reader, Videos
from acan_train.models.model import Model
from acan_train.runtime import processes


def predict_split(model: Model, split: Split, reader: Reader, views: int | None = None) -> Answers:
    count = views or model.config.test_clips
    return Answers(*map_split(partial(model.answers, views=count), model, split, reader, count))


def map_split(
    answer: Callable[[Tensor], Sequence[Tensor]], model: Model, split: Split, reader: Reader, views: int
) -> list[Tensor]:
    """`answer` turns a batch of what the method reads into tensors with a row for each video.

    Each video goes to exactly one process, and all processes get the whole result.
    """
    inputs, size = model.scoring_inputs(split, reader, views), max(model.views_a_pass // views, 1)
    batches = [range(len(split))[first : first + size] for first in range(0, len(split), size)]
    mine, pins = batches[processes.rank() :: processes.world_size()], model.device.type == "cuda" and inputs.workers > 0
    loaded = prefetch(partial(_views, inputs.videos, views), mine, inputs.workers, pins)
    shown = progress(f"Predicting {split.domain}/{split.name}", "batch", loaded, total=len(mine), delay=1)
    answers = processes.interleave([answer(inputs.prepare(clips)) for clips in shown])
    return list(map(torch.cat, zip(*answers, strict=True)))


def predict_sample(model: Model, split: Split, reader: Reader) -> Answers:
    """From one view of as many clips as the model can afford."""
    return predict_split(model, split.first(model.affordable_clips), reader, views=1)


def _views(videos: Videos, count: int, batch: range) -> Tensor:
    return torch.cat([videos.for_scoring(index, count) for index in batch])


def not_trained_on(split: Split, labelled_clips: Collection[str]) -> Split:
    """A clip whose label was learned is never scored, in whichever split a copy of it lies."""
    learned = set(labelled_clips)
    if not (rest := split.where(lambda entry: entry.content not in learned)).entries:
        raise AcanError(f"Every clip of {split.domain}/{split.name} was labelled for training, so none can be scored.")
    return rest
