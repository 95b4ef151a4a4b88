"""Where and on what a run works. None of that changes its result, so it may differ when the run resumes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from acan_data.errors import AcanError
from acan_train.adaptation import Target
from acan_train.learning.settings import Steps, Tuning
from acan_train.learning.steps import Trainer
from acan_train.models.config import ModelConfig
from acan_train.models.reading import Reader
from acan_train.recipes.recipe import Recipe
from acan_train.runs.folder import RunFolder
from acan_train.runs.metrics import Metrics
from acan_train.runs.settings import Settings
from acan_train.runs.task import Task
from acan_train.runtime import processes
from acan_train.runtime.global_state import choose_kernels
from acan_train.runtime.hardware import default_workers, device_of_this_process, start_accelerator
from acan_train.runtime.tracking import Trackers

Place = str | Path


class Runtime:
    def __init__(
        self,
        out: Place,
        recipe: Recipe[Any],
        workers: int | None,
        checkpoint_every: int,
        cache: Place | None,
        log_with: str | Sequence[str] | None,
    ) -> None:
        if checkpoint_every < 1 or (workers or 0) < 0:
            raise AcanError("checkpoint_every must be at least 1, and workers at least 0.")
        self.folder, self.recipe, self.checkpoint_every = RunFolder(Path(out)), recipe, checkpoint_every
        self.folder.check_is_ours()
        self.device, self.cache = device_of_this_process(), Path(cache) if cache else None
        self.workers = default_workers(self.device) if workers is None else workers
        if log_with is None:
            log_with = "tensorboard" if isinstance(recipe.learn, Tuning) else "none"
        names = [log_with] if isinstance(log_with, str) else log_with
        self.trackers = Trackers([name for name in names if name != "none"], self.folder.trackers)
        choose_kernels(repeatable=recipe.general.precision == "fp32")

    def target(self, task: Task, config: ModelConfig, main_stage: str = "learn") -> Target:
        """The target as the stages see it. The run's own checkpoints and log are those of `main_stage`."""
        recipe, folder, trainer = self.recipe, self.folder, None
        colour = None if recipe.input.normalise_by_domain else config.colour
        reader = Reader(task.dataset, self.workers, self.cache, colour, recipe.input.flip, recipe.input.views)
        if isinstance(learn := recipe.learn, Tuning):
            trainer = Trainer(
                Steps(**dict(learn)),
                learn.count_steps(sum(map(len, task.sources)), len(task.target)),
                learn.encoder_share(recipe.network),
                start_accelerator(recipe.general.precision),
                reader,
                folder.checkpoints.folder,
                self.checkpoint_every,
                folder.log,
                self.trackers,
                main_stage,
            )
        mix = recipe.adapt.target_mix
        is_even = mix == "even" or config.method_class.assumes_even_target
        return Target(task.target, task.labelled, task.mix(mix), is_even, reader, recipe.general.seed, trainer)

    def result_of(self, settings: Settings) -> Metrics | None:
        """The result, if this very run is finished already. Refuses a folder that holds another run's work."""
        return processes.from_main(lambda: self.folder.result_of(settings))

    @contextmanager
    def working(self, settings: Settings, task: Task, target: Target) -> Iterator[None]:
        """Holds the folder, and keeps the trackers open."""
        labelled = task.labelled.entries if task.labelled else []
        notes = {
            "data": task.dataset.location,
            "labels": {entry.content: task.classes[entry.label] for entry in labelled},
            "revision": task.dataset.revision,
            "device": self.device.type,
            "processes": processes.world_size(),
            "mixed_precision": target.trainer.accelerator.mixed_precision if target.trainer else "no",
        }
        described = {"source": settings.source, "target": settings.target, "recipe": settings.recipe_yaml()}
        with (
            self.folder.claim(settings, notes) if processes.rank() == 0 else nullcontext(),
            self.trackers.started(described),
        ):
            yield
