"""A run's learning stage: in steps over batches, or from whole tables at once."""

import logging
import math

import torch
from accelerate import Accelerator

from acan_data.loading.paired import Share
from acan_train.methods.base import LABEL_WEIGHT, Method
from acan_train.methods.shot import SHOT
from acan_train.methods.source_free import SourceFree
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.reading import Reading, teachers
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.hardware import keep_freed_memory
from acan_train.training.feeding import Feed
from acan_train.training.loop import Progress, train
from acan_train.training.stepper import Stepper

log = logging.getLogger(__name__)


def count_steps(model: Model, recipe: Recipe, task: Task) -> int:
    """Epochs count both domains for every method, so that the baselines train for as long as the others."""
    nothing_to_learn = task.saved and recipe.source_free == "statistics" and not task.labelled
    if nothing_to_learn or model.method.fits_tables():
        return 0
    larger = max(sum(map(len, task.sources)), len(task.target))
    return recipe.max_steps or recipe.epochs * math.ceil(larger / recipe.batch_size)


def team_for(model: Model) -> processes.Team:
    """A step on frozen features costs next to nothing, so each process takes the whole batch and gets one result."""
    return processes.everyone() if model.frozen is None else processes.ALONE


def fit(model: Model, reading: Reading, steps: int, kept: Progress, accelerator: Accelerator) -> Model:
    method, task = model.method, reading.task
    if method.fits_tables():
        tables = reading.tables()
        torch.manual_seed(reading.recipe.seed)
        with torch.no_grad():
            (method.refit if task.saved else method.fit)(tables)
    elif steps:
        source_free = SHOT if reading.recipe.source_free == "shot" else SourceFree
        _take_steps(source_free(method) if task.saved else method, team_for(model), reading, steps, kept, accelerator)
    method.drop_training_parts()
    return model.eval()


def _take_steps(
    method: Method, team: processes.Team, reading: Reading, steps: int, kept: Progress, accelerator: Accelerator
) -> None:
    task, recipe, sources = reading.task, reading.recipe, teachers(reading.task, reading.recipe)
    if recipe.classifier_only and method.aligns_features:
        log.warning(
            f"Under classifier_only, {recipe.method} cannot move the encoder's features, which it is meant to align. "
            "--recipe adapter suits it."
        )
    source_videos = sum(map(len, sources))
    method.begin(source_videos, len(task.target))
    method.to(accelerator.device)
    feed = Feed(
        method,
        [reading.training(split) for split in sources],
        reading.training(task.target) if method.needs_target_clips or task.labelled else None,
        reading.training(task.labelled) if task.labelled else None,
        Share(recipe.batch_size, team.rank, team.size),
        recipe.seed,
        recipe.balanced,
    )
    if accelerator.device.type == "cpu":
        keep_freed_memory()
    if recipe.compile:
        method.encoder.compile()
    label_weight = min(LABEL_WEIGHT * len(task.labelled or ()) / max(source_videos, 1), 1)
    train(Stepper(method, recipe, steps, accelerator, team, label_weight), feed, kept)
