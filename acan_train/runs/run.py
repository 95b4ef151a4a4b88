"""A whole run: train, choose a snapshot, score it, save it."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch

from acan_train.evaluation.metrics import score
from acan_train.evaluation.selection import RULES, choose, collapse_warning, points_lost
from acan_train.evaluation.table import predictions_csv
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.card import model_card
from acan_train.runs.experiment import Experiment, Runtime
from acan_train.runs.folder import RunFolder
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task
from acan_train.runtime import processes

log = logging.getLogger(__name__)


def run(recipe: Recipe, task: Task, out: Path, runtime: Runtime) -> dict[str, Any]:
    """Returns the metrics. The same call resumes an unfinished run, and leaves a finished one as it is."""
    RunFolder(out).check_is_ours()
    experiment = Experiment(recipe, task, RunFolder(out), runtime)
    folder, accelerator, is_main = experiment.folder, experiment.accelerator, processes.rank() == 0
    recipe = experiment.recipe
    settings = Settings.of(recipe, task.source, task.target, experiment.checksum, experiment.weights_sha256)
    with folder.claim(settings, experiment.notes()) if is_main else nullcontext():
        if processes.from_main(lambda: folder.finished):
            log.info("%s is already finished.", out)
            return processes.from_main(folder.read_metrics)
        accelerator.init_trackers(
            "acan", {"source": task.source, "target": task.target, "recipe": recipe.model_dump_json()}
        )
        experiment.train()
        with torch.compiler.set_stance("force_eager") if recipe.compile else nullcontext():  # As a loaded model runs.
            merits = {step: _merits(experiment, step) for step in experiment.snapshots.steps}
            model = experiment.model_for(experiment.unlabelled, choose(merits, recipe.selection))
            shown = experiment.evidence.get("scored target") or experiment.evidence["unlabelled target"]
            probabilities = experiment.predict(model, shown)
        metrics = _metrics(experiment, model, merits, probabilities)
        metrics["mixed_code_warning"] = processes.from_main(lambda: folder.mixed_code_warning(settings))
        if is_main:
            folder.outputs.write(folder.predictions, predictions_csv(probabilities, shown, task.classes))
            for name, content in model.files(model_card(model, recipe, metrics)).items():
                folder.outputs.write(folder.model / name, content)
            folder.finish(metrics)
        accelerator.log({name: value for name, value in metrics.items() if isinstance(value, float)}, metrics["steps"])
        for tracker in accelerator.trackers:
            tracker.finish()
        return metrics


def _merits(experiment: Experiment, step: int) -> dict[str, float]:
    """Each rule's opinion of one snapshot. On the source's clips, it is given the source's statistics."""
    rules, task = {name: RULES[name] for name in experiment.recipe.rules}, experiment.task
    predictions: dict[str, torch.Tensor] = {}
    for training in (task.labelled(task.source, "train"), experiment.unlabelled):
        needed = sorted(
            {rule.evidence for rule in rules.values() if experiment.evidence[rule.evidence].domain == training.domain}
        )
        if needed:
            model = experiment.model_for(training, step)
            predictions |= {name: experiment.predict(model, experiment.evidence[name]) for name in needed}
    return {
        name: rule.merit(predictions[rule.evidence], experiment.evidence[rule.evidence]) for name, rule in rules.items()
    }


def _metrics(
    experiment: Experiment, model: Model, merits: dict[int, dict[str, float]], probabilities: torch.Tensor
) -> dict[str, Any]:
    recipe, task, scored = experiment.recipe, experiment.task, experiment.evidence.get("scored target")
    scores = score(probabilities, scored) if scored else {"top1": None}
    return {f"target_{name}": value for name, value in scores.items()} | {
        "method": recipe.method,
        "encoder": recipe.encoder,
        "source": task.source,
        "target": task.target,
        "seed": recipe.seed,
        "steps": experiment.total_steps,
        "selection": recipe.selection,
        "selected_step": choose(merits, recipe.selection),
        "snapshots": [{"step": step, **values} for step, values in merits.items() if values],
        "points_lost_to_oracle": points_lost(merits) if recipe.compare_selection else None,
        "collapse_warning": collapse_warning(probabilities),
        "uses_target_labels": experiment.method.uses_target_labels,
        "normalisation": {
            "domain": experiment.levelled_as(experiment.unlabelled),
            **model.config.colour.model_dump(mode="json"),
        },
        "batchnorm_statistics": model.config.batchnorm_statistics,
        "dataset": task.dataset.provenance,
        "partial": task.dataset.manifest.partial,
    }
