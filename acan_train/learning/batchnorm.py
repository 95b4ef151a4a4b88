"""Estimating BatchNorm's statistics afresh on one domain's clips."""

import math
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from acan_data.loading.order import Pick, Shuffled
from acan_data.loading.workers import prefetch
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.models.model import Model
from acan_train.models.reading import Reader, Videos

_BATCH_SIZE = 16
_FEWEST_BATCHES, _MOST_BATCHES = 4, 64


def batchnorm_layers(module: nn.Module) -> list[_BatchNorm]:
    return [layer for layer in module.modules() if isinstance(layer, _BatchNorm) and layer.track_running_stats]


@torch.no_grad()
def with_statistics_of(split: Split, model: Model, reader: Reader, seed: int) -> Model:
    """A copy of the model. Processes share out whole batches, so their number does not change the result."""
    model, team = model.changed(), model.inputs.team
    if not (momentums := {layer: layer.momentum for layer in batchnorm_layers(model.method)}):
        return model
    count = min(max(math.ceil(len(split) / _BATCH_SIZE), _FEWEST_BATCHES), _MOST_BATCHES)
    mine, inputs = range(team.rank, count, team.size), model.inputs.for_training(split, reader)
    for layer in momentums:
        layer.reset_running_stats()
        layer.train().momentum = None  # A plain average.
    batches = prefetch(partial(_batch, inputs.videos, seed), mine, inputs.workers)
    for batch in progress(f"Statistics of {split.domain}", "batch", batches, total=len(mine)):
        model.method.predict(inputs.prepare(batch))
    for layer, momentum in momentums.items():
        layer.eval().momentum = momentum
    team.gather_objects(None)  # The exchange of tensors would not wait long for a rank that is behind.
    team.average([buffer.mul_(len(mine) * team.size / count) for buffer in statistics_of(model.method)])
    return model


def statistics_of(module: nn.Module) -> list[Tensor]:
    return [buffer for layer in batchnorm_layers(module) for buffer in layer.buffers() if buffer.is_floating_point()]


def _batch(videos: Videos, seed: int, number: int) -> Tensor:
    order, rng = Shuffled(len(videos.split), (seed,)), np.random.default_rng((seed, number))
    positions = range(number * _BATCH_SIZE, (number + 1) * _BATCH_SIZE)
    return videos.draw([Pick(order[position], rng) for position in positions])[0]
