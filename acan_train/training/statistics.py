"""BatchNorm statistics of the unlabelled target (AdaBN; Li et al., 2016).

They alone give much of what adaptation gains, so every method gets them, the baselines too.
"""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm
from tqdm import tqdm

from acan_data.loading.clips import Clips
from acan_data.loading.order import Shuffled
from acan_data.loading.workers import prefetch
from acan_train.runtime import processes

if TYPE_CHECKING:
    from acan_train.models.model import Model

_BATCH_SIZE = 16
_FEWEST_BATCHES, _MOST_BATCHES = 4, 64


def batchnorm_layers(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm) and layer.track_running_stats]


@torch.no_grad()
def estimate_statistics(model: "Model", clips: Clips, seed: int, workers: int) -> None:
    """Average over one pass. Processes share out whole batches, so their number does not change the result."""
    count = min(max(math.ceil(len(clips) / _BATCH_SIZE), _FEWEST_BATCHES), _MOST_BATCHES)
    mine = range(processes.rank(), count, processes.world_size())
    layers = batchnorm_layers(model.method)
    for layer in layers:
        layer.reset_running_stats()
        layer.momentum = None  # A plain average.
        layer.train()
    batches = prefetch(partial(_batch, clips, seed), mine, workers)
    for batch in tqdm(batches, "Target statistics", len(mine), unit="batch", disable=processes.rank() > 0):
        model(batch)
    model.eval()
    statistics = [buffer for layer in layers for buffer in layer.buffers() if buffer.is_floating_point()]
    for buffer in statistics:
        buffer *= len(mine) * processes.world_size() / count
    processes.average(statistics)


def _batch(clips: Clips, seed: int, number: int) -> Tensor:
    order, rng = Shuffled(len(clips), (seed,)), np.random.default_rng((seed, number))
    positions = range(number * _BATCH_SIZE, (number + 1) * _BATCH_SIZE)
    return clips.batched([clips.for_training(order[position], rng) for position in positions])
