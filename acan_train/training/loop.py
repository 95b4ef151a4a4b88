"""The training loop."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from accelerate import Accelerator
from tqdm import tqdm

from acan_data.system.progress import progress
from acan_train.methods import Batch
from acan_train.runtime import processes
from acan_train.runtime.stopping import Stopped, stop_requests
from acan_train.training.checkpoints import Checkpoints
from acan_train.training.loss_log import LossLog
from acan_train.training.snapshots import Snapshots
from acan_train.training.stepper import Stepper, learning_rate

log = logging.getLogger(__name__)

BatchSource = Callable[[range], Generator[Batch, None, None]]


class Progress(NamedTuple):
    """Where a run keeps what it has done so far."""

    checkpoints: Checkpoints
    checkpoint_every: int
    log: Path
    snapshots: Snapshots | None


def train(stepper: Stepper, batches_for: BatchSource, kept: Progress) -> None:
    """From the latest checkpoint, if there is one, to the last step."""
    start, total = _resume(stepper, kept.checkpoints), stepper.total_steps
    losses = LossLog(kept.log, start, stepper.team)
    flush_every = 1 if stepper.accelerator.device.type == "cpu" else 10
    bar = progress("Training", "step", initial=start, total=total)
    with bar, stop_requests() as requested, closing(batches_for(range(start, total))) as batches:
        for step, batch in enumerate(batches, start):
            done = step + 1
            losses.add(done, learning_rate(stepper.settings.optimizer, step, total), stepper(batch, step))
            if kept.snapshots:
                kept.snapshots.save_if_due(done)
            bar.update()
            save, stop = done % kept.checkpoint_every == 0 or done == total, False
            if save or done % flush_every == 0:
                stop = any(processes.gather_objects(requested.is_set()))
                _show(losses.flush(), stepper.accelerator, bar)
            if save or stop:
                processes.from_main(partial(kept.checkpoints.save, done, stepper.state_dict()))
            if stop:
                raise Stopped(f"Stopped by a signal, and saved at step {done} of {total}. The same command resumes.")


def _show(rows: list[dict[str, float]], accelerator: Accelerator, bar: tqdm) -> None:
    for row in rows:
        accelerator.log({name: value for name, value in row.items() if name != "step"}, int(row["step"]))
    bar.set_postfix({name: rows[-1][name] for name in rows[-1] if name not in ("step", "learning_rate")}, refresh=False)


def _resume(stepper: Stepper, checkpoints: Checkpoints) -> int:
    state = processes.from_main(checkpoints.latest)
    if state is None:
        return 0
    stepper.load_state_dict(state)
    log.info("Resuming from step %d of %d.", state["step"], stepper.total_steps)
    return state["step"]
