"""What a sweep would cost on this machine: steps, disk and time."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
import yaml
from tabulate import tabulate

from acan_data.loading.clips import Clips
from acan_data.store.dataset import open_dataset
from acan_train import recipes
from acan_train.features.encoding import bytes_a_view
from acan_train.learning.settings import Steps
from acan_train.learning.stepper import Stepper
from acan_train.methods import Batch, Method
from acan_train.models.building import new_model
from acan_train.runs.task import Task
from acan_train.runs.train import config_for
from acan_train.runtime.global_state import default_device, own_global_state
from acan_train.runtime.hardware import default_workers, start_accelerator
from acan_train.sweeps.plan import Job

_CLIPS_TIMED_ON_A_CPU = 2
_NOT_OF_THE_NETWORK = ("method", "method_options", "adapt", "step_options", "seed", "max_steps", "epochs")


class _Rates(NamedTuple):
    """Of one network. Seconds and `feature_bytes` are for one clip."""

    training: float
    scoring: float
    encoding: float
    feature_bytes: int
    trained_bytes: int


def cost_table(jobs: Sequence[Job], devices: int) -> str:
    """Rows that differ only in their method share one timing. Clips count as not yet encoded."""
    rates, encoded, task_of = dict[str, _Rates](), set[object](), cache(_task)
    steps = disk = seconds = 0.0
    for job in jobs:
        keys, task = job.settings.recipe, task_of(job.direction.data, job.direction.source, job.direction.target)
        recipe = recipes.load(None, keys).for_training()
        network = yaml.safe_dump({key: value for key, value in keys.items() if key not in _NOT_OF_THE_NETWORK})
        own = rates[network] = rates.get(network) or _measured(keys, task)
        kind, learn = recipe.network.method_class, recipe.learn
        scored = task.evaluation_splits(recipe.general.score_split).get("scored target", task.target)
        for split in (*task.sources, task.target, scored):
            views = recipe.general.test_clips if split is scored else recipe.input.views
            if (name := (network, job.direction.checksum, split.domain, split.name)) not in encoded:
                encoded.add(name)
                seconds += own.encoding * len(split) * views * kind.clips
                disk += own.feature_bytes * len(split) * views * kind.clips
            seconds += own.scoring * kind.clips * (len(split) * views if split is scored else min(len(split), 256))
        if isinstance(learn, Steps) and issubclass(kind, Method):
            steps += (count := learn.count_steps(sum(map(len, task.sources)), len(task.target)))
            seconds += own.training * count * _clips_a_step(kind, learn.batch_size)
            disk += own.trained_bytes * _copies_on_disk(learn)
    hours = seconds / 3600 / devices
    duration = f"{hours:,.1f} hours" if hours >= 1 else f"{60 * hours:.1f} minutes"
    rows = [["Runs to do", f"{len(jobs):,}"], ["Training steps", f"{steps:,.0f}"], ["Disk", f"{disk / 1e9:,.2f} GB"]]
    return tabulate([*rows, ["Time on this machine", f"about {duration}"]], tablefmt="plain", disable_numparse=True)


def _task(data: str, source: str, target: str) -> Task:
    return Task.between(open_dataset(data), source.split("+"), target)


def _clips_a_step(kind: type[Method], batch_size: int) -> int:
    views = kind.source_views + kind.target_views * kind.needs_target_clips
    return batch_size * views * kind.clips * len(kind.phases)


def _copies_on_disk(learn: Steps) -> int:
    """The model, and two checkpoints that each hold the optimiser's state too."""
    return 1 + 2 * (2 if learn.optimizer.name == "sgd" else 3)


@own_global_state()
def _measured(keys: dict[str, Any], task: Task) -> _Rates:
    """By ACAN on random weights, which need no download and cost the same."""
    plain = {key: value for key, value in keys.items() if key not in _NOT_OF_THE_NETWORK}
    recipe, device = recipes.load(None, plain).for_training(), default_device()
    backbones = [backbone.model_copy(update={"weights": "none"}) for backbone in recipe.network.backbones]
    model, learn = new_model(config_for(recipe, task, task.target.domain), backbones, device), recipe.learn
    assert isinstance(learn, Steps) and isinstance(model.method, Method)
    model.inputs.prepare_to_train(learn.frozen_stages)
    count = _CLIPS_TIMED_ON_A_CPU if device.type == "cpu" and not model.frozen else learn.batch_size
    clips, begun = Clips(task.target, model.config.shape), time.perf_counter()
    pixels = torch.cat([clips.for_scoring(index % len(clips), 1) for index in range(_CLIPS_TIMED_ON_A_CPU)])
    decoding = (time.perf_counter() - begun) / len(pixels) / max(default_workers(device), 1)
    with torch.no_grad():
        reading = decoding + _seconds(lambda: model.from_pixels(pixels)) / len(pixels)
        inputs = model.from_pixels(pixels)[torch.arange(count) % len(pixels)]
        scoring = _seconds(lambda: model.answers(inputs, 1)) / count
    stepper = Stepper(model.method, learn, 2, start_accelerator(recipe.general.precision))
    batch = Batch(inputs, torch.zeros(count, dtype=torch.long, device=device), inputs)
    training = _seconds(lambda: stepper(batch, 0)) / (2 * count)
    trained_bytes = sum(tensor.nbytes for tensor in model.own_tensors().values())
    if model.frozen:
        return _Rates(training, scoring, reading, bytes_a_view(model.frozen, "tap" in keys), trained_bytes)
    return _Rates(training + reading, scoring + reading, 0, 0, trained_bytes)


def _seconds(work: Callable[[], object]) -> float:
    """Of the second call, since the first sets things up."""
    for _ in range(2):
        begun = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
    return time.perf_counter() - begun
