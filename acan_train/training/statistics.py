"""BatchNorm statistics of the unlabelled target (AdaBN; Li et al., 2016).

They alone give much of what adaptation gains, so every method gets them, the baselines too. But they
also hold the target's mix of classes, and removing those takes class signal away.
"""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from acan_data.loading.order import Pick, Shuffled
from acan_data.loading.workers import prefetch
from acan_data.system.progress import progress
from acan_train.methods import Method
from acan_train.models.inputs import Inputs, Videos
from acan_train.runtime.processes import Team

_BATCH_SIZE = 16
_FEWEST_BATCHES, _MOST_BATCHES = 4, 64
_SAFE_SHARE = 0.2


def batchnorm_layers(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm) and layer.track_running_stats]


@torch.no_grad()
def estimate_statistics(method: Method, inputs: Inputs, seed: int, team: Team) -> None:
    """Average over one pass. Processes share out whole batches, so their number does not change the result."""
    count = min(max(math.ceil(len(inputs.videos.split) / _BATCH_SIZE), _FEWEST_BATCHES), _MOST_BATCHES)
    mine, layers = range(team.rank, count, team.size), batchnorm_layers(method)
    for layer in layers:
        layer.reset_running_stats()
        layer.momentum = None  # A plain average.
        layer.train()
    batches = prefetch(partial(_batch, inputs.videos, seed), mine, inputs.workers)
    for batch in progress("Target statistics", "batch", batches, total=len(mine)):
        method.predict(inputs.prepare(batch))
    method.eval()
    statistics = [buffer for layer in layers for buffer in _statistics(layer)]
    for buffer in statistics:
        buffer *= len(mine) * team.size / count
    team.average(statistics)


@torch.no_grad()
def hold_back(method: Method, source: Method) -> None:
    """Moves the statistics most of the way back to the source's."""
    for layer, other in zip(batchnorm_layers(method), batchnorm_layers(source), strict=True):
        for own, sources in zip(_statistics(layer), _statistics(other), strict=True):
            own.lerp_(sources, 1 - _SAFE_SHARE)


def _statistics(layer: _BatchNorm) -> list[Tensor]:
    return [buffer for buffer in layer.buffers() if buffer.is_floating_point()]


def _batch(videos: Videos, seed: int, number: int) -> Tensor:
    order, rng = Shuffled(len(videos.split), (seed,)), np.random.default_rng((seed, number))
    positions = range(number * _BATCH_SIZE, (number + 1) * _BATCH_SIZE)
    return videos.draw([Pick(order[position], rng) for position in positions])[0]
