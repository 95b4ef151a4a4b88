"""A model's class probabilities for every video of a split."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import torch

from acan_data.errors import AcanError
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.models.inputs import Answers, Reader
from acan_train.models.model import Model
from acan_train.runtime import processes


def predict_split(model: Model, split: Split, reader: Reader, views: int | None = None) -> Answers:
    """Each video goes to exactly one process, and all processes get the whole result."""
    views = views or model.config.test_clips
    inputs, mine = (
        model.scoring_inputs(split, reader, views),
        range(processes.rank(), len(split), processes.world_size()),
    )
    videos = prefetch(partial(inputs.videos.for_scoring, count=views), mine, inputs.workers)
    shown = progress(f"Predicting {split.domain}/{split.name}", "video", videos, total=len(mine), delay=1)
    answers = processes.interleave([model.answers(inputs.prepare(clips), views) for clips in shown])
    return Answers(*map(torch.cat, zip(*answers, strict=True)))


def predict_sample(model: Model, split: Split, reader: Reader) -> Answers:
    """From one view of each of the split's first clips. A split is stored shuffled, so they are a random sample."""
    return predict_split(model, replace(split, entries=split.entries[: model.affordable_clips]), reader, views=1)


def not_trained_on(split: Split, labelled_clips: Collection[str]) -> Split:
    """A clip whose label was learned is never scored, in whichever split a copy of it lies."""
    learned = set(labelled_clips)
    if not (rest := split.where(lambda entry: entry.content not in learned)).entries:
        raise AcanError(f"Every clip of {split.domain}/{split.name} was labelled for training, so none can be scored.")
    return rest
