"""A model's class probabilities for every video of a split."""

from collections.abc import Collection
from functools import partial

import torch

from acan_data.errors import AcanError
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.models.inputs import Inputs
from acan_train.models.model import Model, Verdicts
from acan_train.runtime import processes


def predict_split(model: Model, inputs: Inputs) -> Verdicts:
    """Each video goes to exactly one process, and all processes get the whole result."""
    split, count = inputs.videos.split, model.config.test_clips
    mine = range(processes.rank(), len(split), processes.world_size())
    videos = prefetch(partial(inputs.videos.for_scoring, count=count), mine, inputs.workers)
    title = f"Predicting {split.domain}/{split.name}"
    shown = progress(title, "video", videos, total=len(mine), delay=1)
    verdicts = processes.interleave([model.verdict(inputs.prepare(views), len(views)) for views in shown])
    return Verdicts(*map(torch.cat, zip(*verdicts, strict=True)))


def not_trained_on(split: Split, labelled_clips: Collection[str]) -> Split:
    """A clip whose label was learned is never scored, in whichever split a copy of it lies."""
    learned = set(labelled_clips)
    if not (rest := split.where(lambda entry: entry.content not in learned)).entries:
        raise AcanError(f"Every clip of {split.domain}/{split.name} was labelled for training, so none can be scored.")
    return rest
