"""One method on one task: training it, and making a model for the target of what it learned."""

import logging
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from torch import Tensor, nn

from acan_data.loading.cache import FrameCache
from acan_data.loading.clips import Clips
from acan_data.loading.paired import PairedBatches, Share
from acan_data.store.dataset import Split
from acan_data.store.manifest import Colour
from acan_train.encoders.normalisation import Normaliser
from acan_train.encoders.weights import digest
from acan_train.evaluation.predictions import predict_split
from acan_train.features.store import FeatureStore, View
from acan_train.models.model import Model, ModelConfig
from acan_train.recipes.recipe import Recipe
from acan_train.runs.assembly import assemble
from acan_train.runs.folder import RunFolder
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.hardware import default_workers, keep_freed_memory, start_accelerator
from acan_train.training.feeding import Feed
from acan_train.training.loop import fit
from acan_train.training.snapshots import Snapshots
from acan_train.training.statistics import batchnorm_layers, estimate_statistics
from acan_train.training.stepper import Stepper

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Runtime:
    """Settings that leave the result alone, and so may change when a run resumes."""

    workers: int | None = None
    checkpoint_every: int = 200
    cache: Path | None = None
    trackers: tuple[str, ...] = ("tensorboard",)


class Experiment:
    def __init__(self, recipe: Recipe, task: Task, folder: RunFolder, runtime: Runtime) -> None:
        self.task, self.folder, self.runtime = task, folder, runtime
        self.accelerator = start_accelerator(recipe.precision, runtime.trackers, folder.trackers)
        self.device = self.accelerator.device
        self.workers = default_workers(self.device) if runtime.workers is None else runtime.workers
        self.share = Share(recipe.batch_size, processes.rank(), processes.world_size())
        self.evidence = task.evidence(recipe)
        self.checksum = task.dataset.manifest.checksum
        self.recipe, self.method, self.frozen = assemble(recipe, len(task.classes), self.device)
        self.shape = self.recipe.shape
        published = (self.frozen or self.method.encoder).published_part()
        self.weights_sha256 = digest(published) if recipe.weights == "pretrained" else None
        self.store = None
        if self.frozen is not None:
            root = runtime.cache or folder.features
            self.store = FeatureStore(root, self.checksum, self.frozen, self.method.needs_tap, self.workers)
        self.labelled = task.labelled(task.target if self.method.uses_target_labels else task.source, "train")
        self.unlabelled = task.unlabelled_target
        # Counted on both domains for every method, so that the baselines train for as long as the others.
        larger = max(len(task.labelled(task.source, "train")), len(self.unlabelled))
        self.total_steps = recipe.max_steps or recipe.epochs * math.ceil(larger / recipe.batch_size)
        self.snapshots = Snapshots(folder.snapshots, self.total_steps, recipe.snapshots if recipe.rules else 1)

    def notes(self) -> dict[str, Any]:
        return {
            "data": self.task.dataset.location,
            "revision": self.task.dataset.revision,
            "device": self.device.type,
            "processes": processes.world_size(),
            "mixed_precision": self.accelerator.mixed_precision,
        }

    def train(self) -> None:
        log.info(
            f"{self.recipe.method} on {self.recipe.encoder}: {len(self.labelled)} labelled clips of "
            f"{self.labelled.domain}, {len(self.unlabelled)} unlabelled clips of {self.task.target}, "
            f"{self.total_steps} steps in {processes.world_size()} process(es) on {self.device.type}."
        )
        if self.recipe.classifier_only and self.method.aligns_features:
            log.warning(
                f"Under classifier_only, {self.recipe.method} cannot move the encoder's features, which it is meant "
                "to align. --recipe adapter suits it."
            )
        if self.device.type == "cpu":
            keep_freed_memory()
        feed = self._feed()
        if self.recipe.compile:
            self.method.encoder.compile()
        stepper = Stepper(self.method, self.recipe, self.total_steps, self.accelerator)
        fit(stepper, feed, self.folder, self.snapshots, self.runtime.checkpoint_every)
        self.method.drop_training_parts()

    def model_for(self, split: Split, step: int) -> Model:
        """The weights of that step, with the statistics of this training split's domain."""
        self.snapshots.restore(self.method, step)
        statistics: Literal["target", "training"] = "target" if self.recipe.estimates_statistics else "training"
        config = ModelConfig(
            **self.recipe.model_dump(include={"method", "encoder", "frames", "size", "stride", "test_clips"}),
            method_options=self.recipe.method_options,
            encoder_options=self.recipe.encoder_options,
            adapter=self.frozen is not None,
            classes=self.task.classes,
            domain=split.domain,
            colour=self._colour(split),
            batchnorm_statistics=statistics if batchnorm_layers(self.method) else "none",
        )
        model = Model(config, self.method, self.frozen).to(self.device)
        if config.batchnorm_statistics == "target":
            clips = self._training_clips(split)
            with self.accelerator.autocast():
                estimate_statistics(model, clips, self.recipe.seed, self.workers)
        return model

    def predict(self, model: Model, split: Split) -> Tensor:
        return predict_split(model, self._clips(split, [View(clips=self.recipe.test_clips)]), self.workers)

    def _training_clips(self, split: Split) -> Clips:
        return self._clips(split, [View(draw=draw) for draw in range(self.recipe.encode_once)])

    def _clips(self, split: Split, views: list[View]) -> Clips:
        """Pixels or, under `encode_once`, the features of these views."""
        clips = Clips(split, self.shape, self.recipe.flip)
        if self.store:
            return self.store.encoded(clips, self._colour(split), views)
        if cache := self.runtime.cache:
            return replace(clips, cache=FrameCache.filled(cache, self.checksum, self.shape.short_side, [split]))
        return clips

    def levelled_as(self, split: Split) -> str:
        """The domain whose colour statistics this split's clips get."""
        return split.domain if self.recipe.normalise_by_domain else self.labelled.domain

    def _colour(self, split: Split) -> Colour:
        return self.task.dataset.domain(self.levelled_as(split)).colour

    def _feed(self) -> Feed:
        source, target = (
            nn.Identity() if self.store else Normaliser(self._colour(split), self.method.encoder.spec).to(self.device)
            for split in (self.labelled, self.unlabelled)
        )
        labelled = self._training_clips(self.labelled)
        unlabelled = self._training_clips(self.unlabelled) if self.method.needs_target_clips else None
        pairs = PairedBatches(labelled, unlabelled, self.share, self.recipe.seed, self.recipe.balanced)
        return Feed(pairs, source, target, self.device, self.workers)
