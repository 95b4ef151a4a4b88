"""A whole run, as its stages: start, learn, select, adapt, score, save."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import torch
from accelerate import Accelerator

from acan_data.errors import AcanError
from acan_data.store.dataset import Split
from acan_train import adaptation
from acan_train.adaptation import Target
from acan_train.evaluation.selection import choose
from acan_train.models.inputs import Reader
from acan_train.models.model import Model
from acan_train.recipes.completion import trains_in_steps
from acan_train.recipes.recipe import Recipe
from acan_train.runs import stages
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.migrations import as_begun
from acan_train.runs.origins import Origin
from acan_train.runs.scoring import announce, judge, measure, save
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.hardware import default_workers, start_accelerator
from acan_train.training.snapshots import Snapshots
from acan_train.training.trainer import Trainer, count_steps

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    """Settings that leave the result alone, and so may change when a run resumes."""

    workers: int | None
    checkpoint_every: int
    cache: Path | None
    trackers: tuple[str, ...]
    shared_weights: Path | None = None
    """A folder in which runs keep one copy of their frozen weights between them."""

    @classmethod
    def of(
        cls, workers: int | None, checkpoint_every: int, cache: str | Path | None, log_with: str | Sequence[str] | None
    ) -> "Runtime":
        if checkpoint_every < 1 or (workers or 0) < 0:
            raise AcanError("checkpoint_every must be at least 1, and workers at least 0.")
        trackers = [log_with] if isinstance(log_with, str) else ["tensorboard"] if log_with is None else log_with
        return cls(workers, checkpoint_every, Path(cache) if cache else None, tuple(t for t in trackers if t != "none"))


def run(recipe: Recipe, task: Task, origin: Origin, folder: RunFolder, runtime: Runtime) -> Metrics:
    """`recipe` is completed. The same call resumes an unfinished run, and leaves a finished one as it is."""
    folder.check_is_ours()
    splits = task.evaluation_splits(recipe)
    accelerator = start_accelerator(recipe.precision, runtime.trackers, folder.trackers)
    target = _target(recipe, task, origin, folder, runtime, accelerator)
    processes.from_main(lambda: folder.result_of(origin.settings))  # Refuses another run's folder before any download.
    announce(recipe, task, origin, target.trainer)
    torch.manual_seed(recipe.seed)
    model, settings = origin.load(accelerator.device)
    for credit in model.credits:
        if "kinetics" in credit.labels.lower() and "kinetics" in task.target.domain.lower():
            log.warning("%s was trained on the labels of Kinetics, so a score on Kinetics is too high.", credit.name)
    model.prepare_to_train(recipe.frozen_stages)
    if metrics := processes.from_main(lambda: folder.result_of(settings)):
        log.info("%s is already finished.", folder.path)
        return metrics
    model = as_begun(model, folder.format_version)
    with folder.claim(settings, _notes(task, accelerator)) if processes.rank() == 0 else nullcontext():
        described = {"source": task.source_name, "target": task.target.domain, "recipe": settings.recipe_yaml()}
        accelerator.init_trackers("acan", described)
        model, snapshot_scores = _trained(model, recipe, task, splits, target, folder)
        result = judge(model, recipe, target, splits.get("scored target"))
        warning = processes.from_main(lambda: folder.mixed_code_warning(settings))
        metrics = measure(model, recipe, task, origin.colour_domain, snapshot_scores, result, warning)
        if processes.rank() == 0:
            save(folder, model, settings, metrics, result, runtime.shared_weights)
        accelerator.log(
            {key: value for key, value in metrics.flat().items() if isinstance(value, float)}, metrics.steps
        )
        for tracker in accelerator.trackers:
            tracker.finish()
    return processes.from_main(lambda: metrics)  # The others wait until the model is saved.


def _trained(
    model: Model, recipe: Recipe, task: Task, splits: dict[str, Split], target: Target, folder: RunFolder
) -> tuple[Model, dict[int, dict[str, float]]]:
    """The finished model, and each selection rule's score for each snapshot."""
    sources, length = task.labelled_splits(type(model.method)), target.trainer.steps
    steps = {name: adaptation.create(name, **recipe.step_options.get(name, {})) for name in recipe.adapt or ()}
    rules = recipe.rules if sources and length else []
    snapshots = Snapshots(model.method, folder.snapshots, length, recipe.snapshots if rules else 1)

    stages.learn(model, sources, target, snapshots)
    scores = {}
    for at in snapshots.steps:
        snapshots.restore(at)
        scores[at] = stages.score_snapshot(model, rules, splits, sources, steps, target)
    snapshots.restore(choose(scores, recipe.selection if rules else "last"))
    return stages.adapt(stages.with_summary_of(sources, model, steps, target), steps, target), scores


def _target(
    recipe: Recipe, task: Task, origin: Origin, folder: RunFolder, runtime: Runtime, accelerator: Accelerator
) -> Target:
    config, workers = origin.config, default_workers(accelerator.device) if runtime.workers is None else runtime.workers
    colour = None if recipe.normalise_by_domain else config.colour
    reader = Reader(task.dataset, workers, runtime.cache, colour, recipe.flip, max(recipe.encode_once, 1))
    training_steps = [name for name in recipe.adapt or () if adaptation.registry.load(name).trains]
    rates = recipe.optimizer
    trains = training_steps or (trains_in_steps(config.method_class) and (task.sources or task.labelled))
    trainer = Trainer(
        recipe,
        count_steps(recipe, task.sources, task.target) if trains else 0,
        rates.adapter_rate if config.frozen else 1 if recipe.weights == "none" else rates.encoder_rate,
        accelerator,
        reader,
        folder.checkpoints.folder,
        runtime.checkpoint_every,
        folder.log,
        main_stage="learn" if task.sources or not training_steps else training_steps[0],
    )
    is_even = recipe.target_mix == "even" or config.method_class.assumes_even_target
    return Target(task.target, task.labelled, task.mix(recipe.target_mix), is_even, reader, recipe.seed, trainer)


def _notes(task: Task, accelerator: Accelerator) -> dict[str, object]:
    labelled = task.labelled.entries if task.labelled else []
    return {
        "data": task.dataset.location,
        "labels": {entry.content: task.classes[entry.label] for entry in labelled},
        "revision": task.dataset.revision,
        "device": accelerator.device.type,
        "processes": processes.world_size(),
        "mixed_precision": accelerator.mixed_precision,
    }
