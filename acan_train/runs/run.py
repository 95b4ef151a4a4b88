"""A whole run, as its stages: start, encode, fit, statistics, select, score, save."""

import logging
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from accelerate import Accelerator

from acan_data.errors import AcanError
from acan_data.store.dataset import Split
from acan_train import methods, recipes
from acan_train.evaluation.selection import choose
from acan_train.models.inputs import reader_for
from acan_train.models.model import Model
from acan_train.recipes.mix import shares_of
from acan_train.recipes.recipe import Recipe
from acan_train.runs.adapting import for_sources, for_target, unadapted, with_familiarity
from acan_train.runs.fitting import count_steps, fit
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.reading import Reading
from acan_train.runs.scoring import announce, judge, measure, save
from acan_train.runs.selecting import merits, with_weights
from acan_train.runs.settings import Settings
from acan_train.runs.starting import published_digest, start, target_facts
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.hardware import default_workers, start_accelerator
from acan_train.training.loop import Progress
from acan_train.training.snapshots import Snapshots

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    """Settings that leave the result alone, and so may change when a run resumes."""

    workers: int | None = None
    checkpoint_every: int = 200
    cache: Path | None = None
    trackers: tuple[str, ...] = ("tensorboard",)
    shared_weights: Path | None = None
    """A folder in which runs keep one copy of their frozen weights between them."""


def run(recipe: Recipe, task: Task, out: Path, runtime: Runtime) -> Metrics:
    """The same call resumes an unfinished run, and leaves a finished one as it is."""
    folder, recipe = RunFolder(out), recipes.complete(recipe)
    folder.check_is_ours()
    recipes.check(recipe)
    if not (task.saved or folder.has_work):  # Stored work keeps its features.
        recipes.check_tap(recipe)
    if task.labelled and task.sources and methods.registry.load(recipe.method).uses_target_labels:
        raise AcanError(f"{recipe.method} trains on all the dataset's target labels, so it takes no --labels.")
    evidence = task.evidence(recipe)
    shares_of(recipe.target_mix, task.classes)  # Refuses a wrong class now.
    accelerator = start_accelerator(recipe.precision, runtime.trackers, folder.trackers)
    # Refuses another run's folder before any weights are fetched. Only loading them shows if they are still the same.
    processes.from_main(lambda: folder.result_of(Settings.for_task(recipe, task)))
    model = start(recipe, task, accelerator.device)
    if folder.format_version < 3:
        model = model.changed(stride_by_time=False)  # A run ends on the frames that it began with.
    settings = Settings.for_task(recipe, task, published_digest(model, recipe))
    if metrics := processes.from_main(lambda: folder.result_of(settings)):
        log.info("%s is already finished.", out)
        return metrics
    with folder.claim(settings, _notes(task, accelerator)) if processes.rank() == 0 else nullcontext():
        described = {"source": task.source_name, "target": task.target.domain, "recipe": recipe.model_dump_json()}
        accelerator.init_trackers("acan", described)
        metrics = _stages(model, settings, task, evidence, folder, runtime, accelerator)
        figures = {name: value for name, value in metrics.flat().items() if isinstance(value, float)}
        accelerator.log(figures, metrics.steps)
        for tracker in accelerator.trackers:
            tracker.finish()
        return metrics


def _stages(
    model: Model,
    settings: Settings,
    task: Task,
    evidence: dict[str, Split],
    folder: RunFolder,
    runtime: Runtime,
    accelerator: Accelerator,
) -> Metrics:
    recipe, steps = settings.recipe, count_steps(model, settings.recipe, task)
    workers = default_workers(accelerator.device) if runtime.workers is None else runtime.workers
    reader = reader_for(model, task.dataset, workers, runtime.cache, recipe.flip, recipe.encode_once)
    reading = Reading(task, recipe, reader)
    announce(recipe, task, steps, accelerator.device)
    saved, model = (model, model.changed(**target_facts(recipe, task))) if task.saved else (None, model)
    snapshots = Snapshots(model.method, folder.snapshots, steps, recipe.snapshots if recipe.rules and steps else 1)
    kept = Progress(folder.checkpoints, runtime.checkpoint_every, folder.log, snapshots)

    model = fit(model, reading, steps, kept, accelerator)
    opinions = {at: merits(with_weights(model, snapshots.weights(at)), reading, evidence) for at in snapshots.steps}
    trained = with_weights(model, snapshots.weights(choose(opinions, recipe.selection)))
    on_sources = for_sources(trained, reading)
    model = with_familiarity(for_target(trained, on_sources, reading), on_sources, reading)

    scored = evidence.get("scored target")
    result = judge(model, None if scored else unadapted(trained, saved, reading), reading, scored)
    warning = processes.from_main(lambda: folder.mixed_code_warning(settings))
    metrics = measure(model, reading, opinions, result, warning)
    if processes.rank() == 0:
        save(folder, model, recipe, metrics, result, runtime.shared_weights)
    return metrics


def _notes(task: Task, accelerator: Accelerator) -> dict[str, object]:
    return {
        "data": task.dataset.location,
        "labels": {entry.content: task.classes[entry.label] for entry in task.labelled.entries}
        if task.labelled
        else {},
        "revision": task.dataset.revision,
        "device": accelerator.device.type,
        "processes": processes.world_size(),
        "mixed_precision": accelerator.mixed_precision,
    }
