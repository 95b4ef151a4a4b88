"""Logging a run's figures to Accelerate's trackers, such as TensorBoard. It needs no `Accelerator`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, GeneralTracker, get_available_trackers

from acan_data.errors import AcanError


class Trackers:
    def __init__(self, names: Sequence[str], folder: Path) -> None:
        installed = [str(tracker) for tracker in get_available_trackers()]
        if absent := [name for name in names if name not in installed]:
            raise AcanError(
                f"The tracker {absent[0]!r} is unknown or not installed. Installed: {', '.join(installed)}."
            )
        self.kinds = [LOGGER_TYPE_TO_CLASS[name] for name in names]
        self.folder = folder
        self.running = list[GeneralTracker]()

    @contextmanager
    def started(self, settings: dict[str, str]) -> Iterator[None]:
        self.running = [
            kind("acan", self.folder) if kind.requires_logging_directory else kind("acan") for kind in self.kinds
        ]
        for tracker in self.running:
            tracker.start()
            tracker.store_init_configuration(settings)
        yield
        for tracker in self.running:
            tracker.finish()

    def log(self, figures: dict[str, float], step: int) -> None:
        for tracker in self.running:
            tracker.log(figures, step=step)
