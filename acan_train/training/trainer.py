"""Training a method on a dataset's splits, from its latest checkpoint if there is one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from accelerate import Accelerator

from acan_data.loading.paired import Share
from acan_data.store.dataset import Split
from acan_train.methods import Method
from acan_train.models.inputs import Reader
from acan_train.models.model import Model
from acan_train.runtime.hardware import keeping_freed_memory
from acan_train.training.checkpoints import Checkpoints
from acan_train.training.feeding import Feed
from acan_train.training.loop import Progress, train
from acan_train.training.settings import Training
from acan_train.training.snapshots import Snapshots
from acan_train.training.stepper import Stepper

_LABEL_WEIGHT = 3
"""A labelled target clip counts as this many of the source's."""


def count_steps(settings: Training, sources: Sequence[Split], target: Split) -> int:
    """Epochs count both domains for every method, so that the baselines train for as long as the others."""
    larger = max(sum(map(len, sources)), len(target))
    return settings.max_steps or settings.epochs * math.ceil(larger / settings.batch_size)


@dataclass(frozen=True)
class Trainer:
    settings: Training
    steps: int
    encoder_share: float
    accelerator: Accelerator
    reader: Reader
    checkpoints: Path
    checkpoint_every: int
    log: Path
    main_stage: str
    """The stage that the run's own checkpoints and log are for."""

    def for_stage(self, name: str) -> "Trainer":
        """Any further stage that trains gets a folder among the checkpoints."""
        folder = self.checkpoints / name
        return self if name == self.main_stage else replace(self, checkpoints=folder, log=folder / self.log.name)

    def train(
        self,
        method: Method,
        model: Model,
        sources: Sequence[Split],
        target: Split,
        labelled: Split | None,
        snapshots: Snapshots | None = None,
    ) -> None:
        """`method` is the model's own, or one that wraps it."""
        settings, team, source_videos = self.settings, model.team, sum(map(len, sources))
        method.begin(source_videos, len(target))
        method.to(self.accelerator.device)
        feed = Feed(
            method,
            [model.training_inputs(split, self.reader) for split in sources],
            model.training_inputs(target, self.reader) if method.needs_target_clips or labelled else None,
            model.training_inputs(labelled, self.reader) if labelled else None,
            Share(settings.batch_size, team.rank, team.size),
            settings.seed,
            settings.balanced,
        )
        if settings.compile:
            method.encoder.compile()
        label_weight = min(_LABEL_WEIGHT * len(labelled or ()) / max(source_videos, 1), 1)
        stepper = Stepper(method, settings, self.steps, self.accelerator, team, label_weight, self.encoder_share)
        with keeping_freed_memory(self.accelerator.device):
            train(stepper, feed, Progress(Checkpoints(self.checkpoints), self.checkpoint_every, self.log, snapshots))
        model.eval()
