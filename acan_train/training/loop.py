"""The training loop."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

from tqdm import tqdm

from acan_train.methods import Batch
from acan_train.runs.folder import RunFolder
from acan_train.runtime import processes
from acan_train.runtime.stopping import Stopped, stop_requests
from acan_train.training.loss_log import LossLog
from acan_train.training.snapshots import Snapshots
from acan_train.training.stepper import Stepper, learning_rate

log = logging.getLogger(__name__)

BatchSource = Callable[[range], Generator[Batch, None, None]]


def fit(
    stepper: Stepper, batches_for: BatchSource, folder: RunFolder, snapshots: Snapshots, checkpoint_every: int
) -> None:
    """Train from the latest checkpoint, if there is one, to the last step."""
    start, total, is_main = _resume(stepper, folder), stepper.total_steps, processes.rank() == 0
    losses = LossLog(folder.log, start)
    flush_every = 1 if stepper.accelerator.device.type == "cpu" else 10
    progress = tqdm(desc="Training", initial=start, total=total, unit="step", disable=not is_main)
    with progress, stop_requests() as requested, closing(batches_for(range(start, total))) as batches:
        for step, batch in enumerate(batches, start):
            done = step + 1
            losses.add(done, learning_rate(stepper.recipe.optimizer, step, total), stepper(batch, step))
            snapshots.save_if_due(stepper.method, done)
            progress.update()
            save, stop = done % checkpoint_every == 0 or done == total, False
            if save or done % flush_every == 0:
                stop = any(processes.gather_objects(requested.is_set()))
                for row in losses.flush():
                    stepper.accelerator.log({name: row[name] for name in list(row)[1:]}, int(row["step"]))
                progress.set_postfix({name: row[name] for name in list(row)[2:]}, refresh=False)
            if save or stop:
                processes.from_main(partial(_save, stepper, folder, done))
            if stop:
                raise Stopped(f"Stopped by a signal, and saved at step {done} of {total}. The same command resumes.")


def _save(stepper: Stepper, folder: RunFolder, step: int) -> None:
    folder.checkpoints.save(step, stepper.state_dict())


def _resume(stepper: Stepper, folder: RunFolder) -> int:
    state = processes.from_main(folder.checkpoints.latest)
    if state is None:
        return 0
    stepper.load_state_dict(state)
    log.info("Resuming from step %d of %d.", state["step"], stepper.total_steps)
    return state["step"]
