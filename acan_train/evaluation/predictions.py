"""A model's class probabilities for every video of a split."""

from functools import partial

import torch
from torch import Tensor
from tqdm import tqdm

from acan_data.loading.clips import Clips
from acan_data.loading.workers import prefetch
from acan_train.models.model import Model
from acan_train.runtime import processes


def predict_split(model: Model, clips: Clips, workers: int) -> Tensor:
    """(videos, classes). Each video goes to exactly one process, and all processes get the whole result."""
    mine = range(processes.rank(), len(clips), processes.world_size())
    videos = prefetch(partial(clips.for_scoring, count=model.config.test_clips), mine, workers)
    description = f"Predicting {clips.split.domain}/{clips.split.name}"
    videos_shown = tqdm(videos, description, len(mine), unit="video", disable=processes.rank() > 0)
    return torch.stack(processes.interleave([model.probabilities(views) for views in videos_shown]))
