"""What a run says before it learns."""

import logging
from typing import Any

import torch

from acan_train.adaptation import Target
from acan_train.learning.settings import Steps
from acan_train.methods import Method
from acan_train.models.config import ModelConfig
from acan_train.models.model import Model
from acan_train.recipes.recipe import Recipe
from acan_train.runs.task import Task
from acan_train.runtime import processes

log = logging.getLogger(__name__)


def announce(recipe: Recipe[Any], task: Task, config: ModelConfig, target: Target, device: torch.device) -> None:
    learned, count = set(config.labelled_clips), processes.world_size()
    sources = [split for split in task.labelled_splits(config.method_class) if split.domain != config.domain]
    labelled = sum(entry.content in learned for entry in task.target.entries)
    clips = [f"{len(split)} labelled of {split.domain}" for split in sources]
    clips += [
        f"{labelled} labelled and " * bool(labelled) + f"{len(task.target) - labelled} unlabelled of {config.domain}"
    ]
    encoders = " and ".join(backbone.encoder for backbone in config.backbones)
    lines = {
        "Method": config.method + (f", {target.trainer.steps} training steps" if target.trainer else ""),
        "Encoders": encoders + (", frozen" if config.frozen else ""),
        "Adaptation steps": ", ".join(recipe.adapt.steps or ["none"]),
        "Clips": ", ".join(clips),
        "Device": device.type + (f", {count} processes" if count > 1 else ""),
    }
    if task.quiet_windows:
        lines["Left out"] = f"{task.quiet_windows} windows in which nothing moves"
    elif task.still_classes and any(entry.recording for entry in task.target.entries):
        lines["Quiet windows"] = f"kept, because little moves in the source's clips of {', '.join(task.still_classes)}"
    if task.sources and (new := config.classes[len(task.sources[0].classes) :]):
        lines["New classes"] = f"{', '.join(new)}, from --labels"
    log.info("\n".join(f"{name + ':':18}{text}" for name, text in lines.items()))
    if unused := task.labels_unused(learned):
        log.warning(
            f"{task.target.domain}/train has {unused} labels that this run leaves unused. "
            "To learn from some, list them in a CSV, and train again with --labels."
        )
    aligns_features = issubclass(config.method_class, Method) and config.method_class.aligns_features
    if isinstance(recipe.learn, Steps) and recipe.learn.classifier_only and aligns_features:
        log.warning(f"{config.method} aligns features, but classifier_only keeps them fixed. Turn that off.")


def warn_of_seen_labels(model: Model) -> None:
    for credit in model.credits:
        if "kinetics" in credit.labels.lower() and "kinetics" in model.config.domain.lower():
            log.warning("%s was trained on the labels of Kinetics, so a score on Kinetics is too high.", credit.name)
