"""What a run says before it learns, and what it records after."""

import logging
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.store.manifest import UNLABELLED
from acan_train import recipes
from acan_train.evaluation.outlook import Outlook
from acan_train.evaluation.predictions import predict_split
from acan_train.evaluation.scores import Scores, score
from acan_train.evaluation.selection import choose, collapse_warning, points_lost
from acan_train.evaluation.table import predictions_csv
from acan_train.models.model import Model
from acan_train.models.saving import save_model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.card import model_card
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.reading import Reading, colour_of, labelled_clips, teachers
from acan_train.runs.task import Task
from acan_train.runtime import processes

log = logging.getLogger(__name__)


class Result(NamedTuple):
    split: Split
    probabilities: Tensor
    unfamiliarity: list[float | None]
    scores: Scores | None
    outlook: Outlook | None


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


def judge(model: Model, unadapted: Model | None, reading: Reading, scored: Split | None) -> Result:
    """On the scored split or, where there is none, on the target's training clips."""
    split = scored or reading.task.target
    probabilities, features = predict_split(model, reading.scoring(split))
    unfamiliarity = model.unfamiliarity(features)
    if scored:
        return Result(split, probabilities, unfamiliarity, score(probabilities, scored), None)
    before = unadapted and predict_split(unadapted, reading.reader.scoring(split, unadapted.config.levelling))
    earlier, judges = before.probabilities if before else None, _has_measured_signs(model, reading.recipe)
    outlook = Outlook.of(probabilities, earlier, unfamiliarity, model.config.classes, judges)
    return Result(split, probabilities, unfamiliarity, None, outlook)


def measure(
    model: Model,
    reading: Reading,
    opinions: dict[int, dict[str, float]],
    result: Result,
    mixed_code_warning: str | None,
) -> Metrics:
    recipe, task, config = reading.recipe, reading.task, model.config
    source_free = "refitting" if model.method.fits_tables() else recipe.source_free
    may_collapse = not (model.method.fits_tables() or isinstance(recipe.target_mix, dict))
    return Metrics(
        scores=result.scores,
        outlook=result.outlook,
        **recipe.model_dump(include={"method", "encoder", "seed", "selection"}),
        source=task.source_name,
        sources=[source.domain for source in task.sources],
        target=config.domain,
        steps=max(opinions),
        selected_step=choose(opinions, recipe.selection),
        snapshots=[{"step": step, **values} for step, values in opinions.items() if values],
        points_lost_to_oracle=points_lost(opinions) if recipe.compare_selection else None,
        collapse_warning=collapse_warning(result.probabilities) if may_collapse else None,
        mixed_code_warning=mixed_code_warning,
        uses_target_labels=model.method.uses_target_labels or bool(config.labelled_clips),
        labels_used=len(config.labelled_clips),
        labels_unused=_labels_unused(task, recipe),
        source_free=source_free if task.saved else None,
        normalisation={
            "domain": None if config.level_by_clip else colour_of(task, recipe, config.domain)[0],
            **config.colour.model_dump(mode="json"),
        },
        batchnorm_statistics=config.batchnorm_statistics,
        dataset=task.dataset.provenance,
        partial=task.dataset.manifest.partial,
    )


def save(
    folder: RunFolder, model: Model, recipe: Recipe, metrics: Metrics, result: Result, shared: Path | None
) -> None:
    table = predictions_csv(result.probabilities, result.unfamiliarity, result.split, model.config.classes)
    folder.outputs.write(folder.predictions, table)
    save_model(model, model_card(model, recipe, metrics), folder.model, folder.outputs, shared)
    folder.finish(metrics)


def _has_measured_signs(model: Model, recipe: Recipe) -> bool:
    """The signs were measured on the default alone. Labels or a given mix change classes for good reasons."""
    config, default = model.config, recipes.load("default")
    same_network = [each.encoder for each in config.backbones] == [each.encoder for each in default.backbones]
    is_default = same_network and config.method == default.method and config.method_options["adapt"]
    return is_default and not config.labelled_clips and recipe.target_mix == "unknown"


def _labels_unused(task: Task, recipe: Recipe) -> int:
    used = set(labelled_clips(task, recipe))
    entries = task.dataset.split(task.target.domain, "train").entries
    return sum(entry.label != UNLABELLED and entry.content not in used for entry in entries)
