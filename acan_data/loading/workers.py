"""Computing batches ahead of time in worker processes."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from multiprocessing.connection import wait
from types import ModuleType
from typing import Any, TypeVar

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from acan_data.errors import AcanError, is_full_disk

Key = TypeVar("Key")
Item = TypeVar("Item")

_GRACE_SECONDS = 60
_hiding_main = threading.Lock()


def prefetch(
    load: Callable[[Key], Item], keys: Iterable[Key], workers: int, pin_memory: bool = False, ahead: int = 2
) -> Generator[Item, None, None]:
    """`map(load, keys)`, in order. Each worker keeps up to `ahead` items ready."""
    return iterate(_Calls(load), workers, pin_memory, sampler=keys, prefetch_factor=ahead if workers else None)


def iterate(dataset: Dataset[Any], workers: int, pin_memory: bool, **options: Any) -> Generator[Any, None, None]:
    # A fork server would die of a signal to the whole job, and its workers would follow it.
    start = "spawn" if workers and multiprocessing.get_start_method() == "forkserver" else None
    loader = DataLoader(
        dataset,
        batch_size=None,
        num_workers=workers,
        collate_fn=_deliverable,
        pin_memory=pin_memory,
        generator=torch.Generator(),  # Or starting the loader would draw from the model's random numbers.
        # Asked here, because only a forked worker inherits its parent's handlers.
        worker_init_fn=_outlast_stop_signals if callable(signal.getsignal(signal.SIGTERM)) else None,
        multiprocessing_context=start,
        **options,
    )
    try:
        with _main_script_hidden() if workers else nullcontext():
            items = iter(loader)
    except OSError as error:
        if is_full_disk(error):
            raise AcanError("Shared memory (/dev/shm) is too full to start workers. Use --workers 0.") from None
        raise
    children = {child.sentinel: child.pid for child in multiprocessing.active_children()} if workers else {}
    try:
        for item in items:
            if isinstance(item, AcanError):
                raise item
            yield pickle.loads(item.content) if isinstance(item, _Piped) else item
    except (ConnectionError, EOFError):
        dead = ", ".join(str(pid) for sentinel, pid in children.items() if sentinel in wait(list(children), timeout=5))
        raise AcanError(f"DataLoader worker (pid {dead}) died while it handed over a batch.") from None


@contextmanager
def _main_script_hidden() -> Iterator[None]:
    """A spawned worker would run the user's script again, and needs nothing of it."""
    with _hiding_main:
        main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
        try:
            yield
        finally:
            sys.modules["__main__"] = main


@dataclass
class _Piped:
    content: bytes


def _deliverable(item: Any) -> Any:
    """Claims an item's shared memory now, and sends it through the pipe if there is none.

    Left to the queue's own thread, that failure would drop the item, and its reader would wait for ever.
    """
    if get_worker_info() is None:
        return item
    try:
        for part in item if isinstance(item, tuple) else [item]:
            if isinstance(part, torch.Tensor):
                part.share_memory_()
    except RuntimeError:
        return _Piped(pickle.dumps(item))
    return item


def _outlast_stop_signals(worker: int) -> None:
    """Schedulers signal every process of a job, and a trainer that is saving first still needs its workers."""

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
