"""Computing batches ahead of time in worker processes."""

import os
import signal
import threading
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset

from acan_data.errors import AcanError

Key = TypeVar("Key")
Item = TypeVar("Item")

_GRACE_SECONDS = 60


def prefetch(
    load: Callable[[Key], Item], keys: Iterable[Key], workers: int, pin_memory: bool = False
) -> Generator[Item, None, None]:
    """`map(load, keys)`, in order."""
    return iterate(_Calls(load), workers, pin_memory, sampler=keys)


def iterate(dataset: Dataset[Any], workers: int, pin_memory: bool, **options: Any) -> Generator[Any, None, None]:
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=workers,
        pin_memory=pin_memory,
        generator=torch.Generator(),  # Or starting the loader would draw from the model's random numbers.
        worker_init_fn=_outlast_stop_signals,
        **options,
    )
    for item in loader:
        if isinstance(item, AcanError):
            raise item
        yield item


def _outlast_stop_signals(worker: int) -> None:
    """Schedulers signal every process of a job, and a trainer that is saving first still needs its workers."""
    if not callable(signal.getsignal(signal.SIGTERM)):
        return  # Inherited from a parent that SIGTERM would simply end.

    def exit_later(number: int, frame: object) -> None:
        timer = threading.Timer(_GRACE_SECONDS, os._exit, [1])
        timer.daemon = True
        timer.start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, exit_later)


@dataclass
class _Calls(Dataset[Any]):
    load: Callable[[Any], Any]

    def __getitem__(self, key: Any) -> Any:
        try:
            return self.load(key)
        except AcanError as error:
            return error  # Raised here, it would reach the user wrapped in the worker's traceback.
