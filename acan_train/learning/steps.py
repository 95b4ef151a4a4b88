"""Learning in gradient steps: one loop for every method, which goes on from its latest checkpoint."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from accelerate import Accelerator
from tqdm import tqdm

from acan_data.loading.paired import Share
from acan_data.store.dataset import Split
from acan_data.system.progress import progress
from acan_train.learning.checkpoints import Checkpoints
from acan_train.learning.feeding import Feed
from acan_train.learning.loss_log import LossLog
from acan_train.learning.settings import Steps
from acan_train.learning.snapshots import Snapshots
from acan_train.learning.stepper import Stepper, learning_rate
from acan_train.methods import Method
from acan_train.models.model import Model
from acan_train.models.reading import Reader
from acan_train.runtime import processes
from acan_train.runtime.hardware import keeping_freed_memory
from acan_train.runtime.stopping import Stopped, stop_requests
from acan_train.runtime.tracking import Trackers

log = logging.getLogger(__name__)

_LABEL_WEIGHT = 3
"""A labelled target clip counts as this many of the source's."""


@dataclass(frozen=True)
class Trainer:
    settings: Steps
    steps: int
    encoder_share: float
    accelerator: Accelerator
    reader: Reader
    checkpoints: Path
    checkpoint_every: int
    log: Path
    trackers: Trackers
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
        settings, team, source_videos = self.settings, model.inputs.team, sum(map(len, sources))
        method.begin(source_videos, len(target))
        method.to(self.accelerator.device)
        loader = partial(model.inputs.for_training, reader=self.reader)
        feed = Feed(
            method,
            list(map(loader, sources)),
            loader(target) if method.needs_target_clips or labelled else None,
            loader(labelled) if labelled else None,
            Share(settings.batch_size, team.rank, team.size),
            settings.seed,
            settings.balanced,
        )
        if settings.compile:
            method.encoder.compile()
        label_weight = min(_LABEL_WEIGHT * len(labelled or ()) / max(source_videos, 1), 1)
        stepper = Stepper(method, settings, self.steps, self.accelerator, team, label_weight, self.encoder_share)
        with keeping_freed_memory(self.accelerator.device):
            self._take_steps(stepper, feed, snapshots)
        model.eval()

    def _take_steps(self, stepper: Stepper, feed: Feed, snapshots: Snapshots | None) -> None:
        checkpoints, start, total = Checkpoints(self.checkpoints), 0, self.steps
        if state := processes.from_main(checkpoints.latest):
            stepper.load_state_dict(state)
            log.info("Resuming from step %d of %d.", start := state["step"], total)
        losses, flush_every = LossLog(self.log, start, stepper.team), 1 if self.accelerator.device.type == "cpu" else 10
        bar = progress("Training", "step", initial=start, total=total)
        with bar, stop_requests() as requested, closing(feed(range(start, total))) as batches:
            for step, batch in enumerate(batches, start):
                done = step + 1
                losses.add(done, learning_rate(self.settings.optimizer, step, total), stepper(batch, step))
                if snapshots:
                    snapshots.save_if_due(done)
                bar.update()
                save, stop = done % self.checkpoint_every == 0 or done == total, False
                if save or done % flush_every == 0:
                    stop = any(processes.gather_objects(requested.is_set()))
                    self._show(losses.flush(), bar)
                if save or stop:
                    processes.from_main(partial(checkpoints.save, done, stepper.state_dict()))
                if stop:
                    raise Stopped(
                        f"Stopped by a signal, and saved at step {done} of {total}. The same command resumes."
                    )

    def _show(self, rows: list[dict[str, float]], bar: tqdm) -> None:
        for row in rows:
            self.trackers.log(row, int(row.pop("step")))
        bar.set_postfix({name: value for name, value in rows[-1].items() if name != "learning_rate"}, refresh=False)
