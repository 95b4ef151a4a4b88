"""What a run says before it learns, and what it records after."""

import logging

import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.store.manifest import UNLABELLED
from acan_train.evaluation.scores import score
from acan_train.evaluation.selection import choose, collapse_warning, points_lost
from acan_train.evaluation.table import predictions_csv
from acan_train.models.model import Model
from acan_train.models.saving import model_files
from acan_train.recipes.recipe import Recipe
from acan_train.runs.card import model_card
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.reading import Reading, colour_of, labelled_clips, teachers
from acan_train.runs.task import Task
from acan_train.runtime import processes

log = logging.getLogger(__name__)


def announce(recipe: Recipe, task: Task, steps: int, device: torch.device) -> None:
    labelled = [*teachers(task, recipe), *filter(None, [task.labelled])]
    log.info(
        f"{recipe.method} on {' beside '.join(backbone.encoder for backbone in recipe.backbones)}: "
        + "".join(f"{len(split)} labelled clips of {split.domain}, " for split in labelled)
        + f"{len(task.target)} unlabelled clips of {task.target.domain}, "
        + (f"{steps} steps " if steps else "")
        + f"in {processes.world_size()} process(es) on {device.type}."
    )
    if unused := _labels_unused(task, recipe):
        log.warning(
            f"{task.target.domain}/train has {unused} labels that this run leaves unused. "
            "To learn from some, list them in a CSV for --labels."
        )


def measure(
    model: Model,
    reading: Reading,
    opinions: dict[int, dict[str, float]],
    probabilities: Tensor,
    scored: Split | None,
    mixed_code_warning: str | None,
) -> Metrics:
    recipe, task, config = reading.recipe, reading.task, model.config
    return Metrics(
        scores=score(probabilities, scored) if scored else None,
        **recipe.model_dump(include={"method", "encoder", "seed", "selection"}),
        source=task.source_name,
        sources=[source.domain for source in task.sources],
        target=config.domain,
        steps=max(opinions),
        selected_step=choose(opinions, recipe.selection),
        snapshots=[{"step": step, **values} for step, values in opinions.items() if values],
        points_lost_to_oracle=points_lost(opinions) if recipe.compare_selection else None,
        collapse_warning=collapse_warning(probabilities),
        mixed_code_warning=mixed_code_warning,
        uses_target_labels=model.method.uses_target_labels or bool(config.labelled_clips),
        labels_used=len(config.labelled_clips),
        labels_unused=_labels_unused(task, recipe),
        source_free=recipe.source_free if task.saved else None,
        normalisation={
            "domain": None if config.level_by_clip else colour_of(task, recipe, config.domain)[0],
            **config.colour.model_dump(mode="json"),
        },
        batchnorm_statistics=config.batchnorm_statistics,
        dataset=task.dataset.provenance,
        partial=task.dataset.manifest.partial,
    )


def save(folder: RunFolder, model: Model, recipe: Recipe, metrics: Metrics, predicted: Tensor, shown: Split) -> None:
    folder.outputs.write(folder.predictions, predictions_csv(predicted, shown, model.config.classes))
    for name, content in model_files(model, model_card(model, recipe, metrics)).items():
        folder.outputs.write(folder.model / name, content)
    folder.finish(metrics)


def _labels_unused(task: Task, recipe: Recipe) -> int:
    used = set(labelled_clips(task, recipe))
    entries = task.dataset.split(task.target.domain, "train").entries
    return sum(entry.label != UNLABELLED and entry.content not in used for entry in entries)
