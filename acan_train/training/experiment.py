"""A whole run: train, make the model ready for the target, score it, save it."""

import logging
import math
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch

from acan_data.dataset import Split
from acan_data.errors import AcanError
from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.paired import PairedBatches, Share
from acan_data.loading.views import ClipShape
from acan_train import encoders, methods, processes
from acan_train.config import Recipe
from acan_train.convolutions import prepare_convolutions
from acan_train.evaluation.batchnorm import batchnorm_layers, estimate_statistics
from acan_train.evaluation.metrics import score
from acan_train.evaluation.predictions import predict_split
from acan_train.methods import Method
from acan_train.model import Model, ModelConfig
from acan_train.model_card import model_card
from acan_train.normalisation import Normaliser
from acan_train.training.feeding import Feed
from acan_train.training.folder import RunFolder, run_settings
from acan_train.training.hardware import default_workers, keep_freed_memory, start_accelerator
from acan_train.training.loop import fit
from acan_train.training.stepper import Stepper
from acan_train.training.task import Task

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    """Settings that leave the result alone, and so may change when a run resumes."""

    workers: int | None = None
    checkpoint_every: int = 200
    frame_cache: Path | None = None
    trackers: tuple[str, ...] = ("tensorboard",)


def run(recipe: Recipe, task: Task, out: Path, runtime: Runtime) -> dict[str, Any]:
    """Returns the metrics. The same call resumes an unfinished run, and leaves a finished one as it is."""
    experiment = Experiment(recipe, task, RunFolder(out), runtime)
    folder, is_main = experiment.folder, processes.rank() == 0
    settings = run_settings(recipe, task.source, task.target, task.dataset.manifest.checksum)
    with folder.claim(settings, experiment.notes()) if is_main else nullcontext():
        if processes.from_main(lambda: folder.finished):
            log.info("%s is already finished.", out)
            return processes.from_main(folder.read_metrics)
        experiment.accelerator.init_trackers(
            "acan", {"source": task.source, "target": task.target, "recipe": recipe.model_dump_json()}
        )
        experiment.train()
        with torch.compiler.set_stance("force_eager") if recipe.compile else nullcontext():  # As a loaded model runs.
            model = experiment.model_for_target()
            metrics = experiment.metrics(model)
        if is_main:
            model.save(folder.model, model_card(model, recipe, metrics))
            folder.finish(metrics)
        scores = {name: value for name, value in metrics.items() if isinstance(value, float)}
        experiment.accelerator.log(scores, experiment.total_steps)
        for tracker in experiment.accelerator.trackers:
            tracker.finish()
        return metrics


class Experiment:
    def __init__(self, recipe: Recipe, task: Task, folder: RunFolder, runtime: Runtime) -> None:
        self.recipe, self.task, self.folder, self.runtime = recipe, task, folder, runtime
        self.accelerator = start_accelerator(recipe.precision, runtime.trackers, folder.path / "trackers")
        self.workers = default_workers(self.accelerator.device) if runtime.workers is None else runtime.workers
        self.share = Share(recipe.batch_size, processes.rank(), processes.world_size())
        self.method = self._new_method()
        self.labelled = task.labelled(task.target if self.method.uses_target_labels else task.source, "train")
        self.unlabelled = task.unlabelled_target
        # Counted on both domains for every method, so that the baselines train for as long as the others.
        larger = max(len(task.labelled(task.source, "train")), len(self.unlabelled))
        steps_an_epoch = math.ceil(larger / recipe.batch_size)
        self.total_steps = recipe.max_steps or recipe.epochs * steps_an_epoch

    def notes(self) -> dict[str, Any]:
        return {
            "data": self.task.dataset.location,
            "revision": self.task.dataset.revision,
            "device": self.accelerator.device.type,
            "processes": processes.world_size(),
            "mixed_precision": self.accelerator.mixed_precision,
        }

    def train(self) -> None:
        log.info(
            "%s on %s: %d labelled clips of %s, %d unlabelled clips of %s, %d process(es) on %s.",
            *(self.recipe.method, self.recipe.encoder),
            *(len(self.labelled), self.labelled.domain, len(self.unlabelled), self.task.target),
            *(processes.world_size(), self.accelerator.device.type),
        )
        if self.accelerator.device.type == "cpu":
            keep_freed_memory()
        if self.recipe.compile:
            self.method.encoder.compile()
        stepper = Stepper(self.method, self.recipe, self.total_steps, self.accelerator)
        fit(stepper, self._feed(), self.folder, self.runtime.checkpoint_every)

    def model_for_target(self) -> Model:
        self.method.drop_training_parts()
        # Each process has gathered its own BatchNorm statistics. All must score with the ones that get saved.
        buffers = processes.from_main(lambda: [buffer.cpu() for buffer in self.method.buffers()])
        for own, shared in zip(self.method.buffers(), buffers, strict=True):
            own.copy_(shared)
        statistics: Literal["target", "training"] = "target" if self.recipe.target_statistics else "training"
        config = ModelConfig(
            **self.recipe.model_dump(include={"method", "encoder", "frames", "size", "stride", "test_clips"}),
            method_options=self.method.config.model_dump(mode="json"),
            encoder_options=self.method.encoder.config.model_dump(mode="json"),
            classes=self.task.classes,
            domain=self.task.target,
            colour=self.task.dataset.domain(self.task.target).colour,
            batchnorm_statistics=statistics if batchnorm_layers(self.method) else "none",
        )
        model = Model(config, self.method).to(self.accelerator.device)
        if config.batchnorm_statistics == "target":
            with self.accelerator.autocast():
                estimate_statistics(model, self._clips(self.unlabelled), self.recipe.seed, self.workers)
        return model

    def metrics(self, model: Model) -> dict[str, Any]:
        metrics: dict[str, Any] = {"target_top1": None}
        if self.task.has_labels("test"):
            test = self.task.labelled(self.task.target, "test")
            scores = score(predict_split(model, self._clips(test), self.workers), test)
            metrics = {f"target_{name}": value for name, value in scores.items()}
        return metrics | {
            "method": self.recipe.method,
            "encoder": self.recipe.encoder,
            "source": self.task.source,
            "target": self.task.target,
            "seed": self.recipe.seed,
            "steps": self.total_steps,
            "selection": "last",
            "uses_target_labels": self.method.uses_target_labels,
            "normalisation": {"domain": model.config.domain, **model.config.colour.model_dump(mode="json")},
            "batchnorm_statistics": model.config.batchnorm_statistics,
            "dataset": self.task.dataset.provenance,
            "partial": self.task.dataset.manifest.partial,
        }

    def _new_method(self) -> Method:
        recipe = self.recipe
        methods.registry.load(recipe.method)  # Fail on a wrong name before any weights are fetched.
        torch.manual_seed(recipe.seed)
        encoder = encoders.create(recipe.encoder, recipe.weights, **recipe.encoder_options)
        encoder.freeze(recipe.frozen_stages)
        _check_clip_shape(encoder, recipe)
        method = methods.create(recipe.method, encoder, len(self.task.classes), **recipe.method_options)
        prepare_convolutions(method)
        return method.to(self.accelerator.device)

    def _clips(self, split: Split) -> Clips:
        shape, cache = ClipShape(self.recipe.frames, self.recipe.size, self.recipe.stride), None
        if self.runtime.frame_cache:
            checksum = self.task.dataset.manifest.checksum
            cache = FrameCache.filled(self.runtime.frame_cache, checksum, shape.short_side, [split])
        return Clips(split, shape, self.recipe.flip, cache)

    def _feed(self) -> Feed:
        device = self.accelerator.device
        source, target = (
            Normaliser(self.task.dataset.domain(split.domain).colour, self.method.encoder.spec).to(device)
            for split in (self.labelled, self.unlabelled)
        )
        unlabelled = self._clips(self.unlabelled) if self.method.needs_target_clips else None
        pairs = PairedBatches(
            self._clips(self.labelled), unlabelled, self.share, self.recipe.seed, self.recipe.balanced
        )
        return Feed(pairs, source, target, device, self.workers)


@torch.no_grad()
def _check_clip_shape(encoder: encoders.Encoder, recipe: Recipe) -> None:
    try:
        encoder.eval()(torch.zeros(1, 3, recipe.frames, recipe.size, recipe.size))
    except (RuntimeError, ValueError, AssertionError) as error:
        raise AcanError(
            f"{recipe.encoder} cannot take {recipe.frames} frames of size {recipe.size}; its own shape is "
            f"--frames {encoder.spec.frames} --size {encoder.spec.size}. ({error})"
        ) from None
