"""What a run says before it learns, and what it records after."""

import logging
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from acan_data.store.dataset import Split
from acan_data.store.manifest import UNLABELLED
from acan_data.system import markdown
from acan_train import recipes
from acan_train.adaptation import Target
from acan_train.evaluation.outlook import Outlook
from acan_train.evaluation.predictions import map_split
from acan_train.evaluation.scores import Scores, score
from acan_train.evaluation.selection import choose, collapse_warning, points_lost
from acan_train.evaluation.table import predictions_csv
from acan_train.models.config import ModelConfig
from acan_train.models.model import Model
from acan_train.models.saving import save_model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.origins import Origin
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.training.trainer import Trainer

log = logging.getLogger(__name__)


class Result(NamedTuple):
    split: Split
    probabilities: Tensor
    unfamiliarity: list[float | None]
    scores: Scores | None
    outlook: Outlook | None


def announce(recipe: Recipe, task: Task, origin: Origin, trainer: Trainer) -> None:
    config, count = origin.config, processes.world_size()
    learned = set(config.labelled_clips)
    sources = [split for split in task.labelled_splits(config.method_class) if split.domain != config.domain]
    labelled = sum(entry.content in learned for entry in task.target.entries)
    clips = [f"{len(split)} labelled of {split.domain}" for split in sources]
    clips += [
        f"{labelled} labelled and " * bool(labelled) + f"{len(task.target) - labelled} unlabelled of {config.domain}"
    ]
    encoders = " and ".join(backbone.encoder for backbone in config.backbones)
    lines = {
        "Method": config.method + (f", {trainer.steps} training steps" if trainer.steps else ""),
        "Encoders": encoders + (", frozen" if config.frozen else ""),
        "Adaptation steps": ", ".join(recipe.adapt or ["none"]),
        "Clips": ", ".join(clips),
        "Device": trainer.accelerator.device.type + (f", {count} processes" if count > 1 else ""),
    }
    if task.quiet_windows:
        lines["Left out"] = f"{task.quiet_windows} windows in which nothing moves"
    elif task.still_classes and any(entry.recording for entry in task.target.entries):
        lines["Quiet windows"] = f"kept, because little moves in the source's clips of {', '.join(task.still_classes)}"
    if task.sources and (new := config.classes[len(task.sources[0].classes) :]):
        lines["New classes"] = f"{', '.join(new)}, from --labels"
    log.info("\n".join(f"{name + ':':18}{text}" for name, text in lines.items()))
    if unused := _labels_unused(task, config):
        log.warning(
            f"{task.target.domain}/train has {unused} labels that this run leaves unused. "
            "To learn from some, list them in a CSV for --labels."
        )
    if recipe.classifier_only and task.sources and config.method_class.recipe == "adapter" and trainer.steps:
        log.warning(f"{config.method} aligns features, but classifier_only keeps them fixed. Use --recipe adapter.")


def judge(model: Model, recipe: Recipe, target: Target, scored: Split | None) -> Result:
    """On the scored split or, where there is none, on the target's training clips."""
    split, views = scored or target.clips, model.config.test_clips
    # Only on stored features does a second model cost next to nothing.
    earlier = [model.unadapted()] if recipe.adapt and model.config.frozen and not scored else []

    def answer(inputs: Tensor) -> list[Tensor]:
        """The features are not kept, since those of a large split take gigabytes."""
        probabilities, features = model.answers(inputs, views)
        unlike = model.familiarity(features.to(model.device)).cpu() if model.familiarity else torch.zeros(0)
        return [probabilities, unlike, *(each.answers(inputs, views).probabilities for each in earlier)]

    probabilities, unlike, *before = map_split(answer, model, split, target.reader, views)
    unfamiliarity = unlike.tolist() if model.familiarity else [None] * len(split)
    if scored:
        return Result(split, probabilities, unfamiliarity, score(probabilities, scored), None)
    judges = _has_measured_signs(model.config, recipe)
    outlook = Outlook.of(probabilities, before[0] if before else None, unfamiliarity, model.config.classes, judges)
    return Result(split, probabilities, unfamiliarity, None, outlook)


def measure(
    model: Model,
    recipe: Recipe,
    task: Task,
    colour_domain: str,
    snapshot_scores: dict[int, dict[str, float]],
    result: Result,
    mixed_code_warning: str | None,
) -> Metrics:
    config, steps = model.config, max(snapshot_scores)
    rule = recipe.selection if snapshot_scores[steps] else "last"
    may_collapse = steps and not isinstance(recipe.target_mix, dict)
    return Metrics(
        scores=result.scores,
        outlook=result.outlook,
        method=config.method,
        encoder=config.encoder,
        adapt=list(recipe.adapt or ()),
        seed=recipe.seed,
        source=task.source_name,
        sources=[source.domain for source in task.sources],
        target=config.domain,
        steps=steps,
        selection=rule,
        selected_step=choose(snapshot_scores, rule),
        snapshots=[{"step": step, **values} for step, values in snapshot_scores.items() if values],
        points_lost_to_oracle=points_lost(snapshot_scores) if recipe.compare_selection and steps else None,
        collapse_warning=collapse_warning(result.probabilities) if may_collapse else None,
        mixed_code_warning=mixed_code_warning,
        uses_target_labels=bool(config.labelled_clips),
        labels_used=len(config.labelled_clips),
        labels_unused=_labels_unused(task, config),
        source_free=None if task.sources else " and ".join(recipe.adapt or ["no step"]),
        normalisation={
            "domain": None if config.level_by_clip else colour_domain,
            **config.colour.model_dump(mode="json"),
        },
        batchnorm_statistics=config.batchnorm_statistics,
        dataset=task.dataset.provenance,
        partial=task.dataset.manifest.partial,
    )


def save(
    folder: RunFolder, model: Model, settings: Settings, metrics: Metrics, result: Result, shared: Path | None
) -> None:
    table = predictions_csv(result.probabilities, result.unfamiliarity, result.split, model.config.classes)
    folder.outputs.write(folder.predictions, table)
    card = markdown.templates(Path(__file__).parent).get_template("card.md")
    origin = None if settings.recipe.get("weights") == "none" else model.method.encoder.spec.origin
    text = card.render(
        config=model.config, metrics=metrics, origin=origin, recipe=settings.recipe_yaml(for_sharing=True)
    )
    save_model(model, text, folder.model, folder.outputs, shared)
    folder.finish(metrics)


def _has_measured_signs(config: ModelConfig, recipe: Recipe) -> bool:
    """The signs were measured on the default alone. Labels or a given mix change classes for good reasons."""
    default = recipes.load("default")
    same_network = [each.encoder for each in config.backbones] == [each.encoder for each in default.backbones]
    return (
        same_network and recipe.adapt == default.adapt and not config.labelled_clips and recipe.target_mix == "unknown"
    )


def _labels_unused(task: Task, config: ModelConfig) -> int:
    used, entries = set(config.labelled_clips), task.dataset.split(task.target.domain, "train").entries
    return sum(entry.label != UNLABELLED and entry.content not in used for entry in entries)
