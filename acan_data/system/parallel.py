"""Work on many videos with all cores."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context, parent_process
from typing import TypeVar

from tqdm import tqdm

from acan_data.errors import AcanError

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_map(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    description: str,
    crashed: Callable[[Item], Result] | None = None,
) -> list[Result]:
    """Results in the order of `items`, with a progress bar. `crashed` gives that of an item which kills its process."""
    results: list[Result] = []
    workers, chunk = min(usable_cores(), len(items)), 1 + len(items) // 1000
    with tqdm(desc=description, total=len(items), unit="clip") as progress:

        def survives(some: Sequence[Item], workers: int, chunk: int) -> bool:
            # Spawned, because FFmpeg's threads do not survive a fork: a child that inherits them hangs.
            pool = ProcessPoolExecutor(workers, get_context("spawn"), initializer=_follow_parent)
            try:
                for result in pool.map(work, some, chunksize=chunk):
                    results.append(result)
                    progress.update()
            except BrokenProcessPool:
                return False
            finally:
                pool.shutdown(cancel_futures=True)
            return True

        while len(results) < len(items) and not survives(items[len(results) :], workers, chunk):
            if crashed is None or not _workers_start():
                raise AcanError(f"{description}: a worker process died, perhaps for lack of memory.")
            # Any of those in hand may be the cause. One at a time, it shows.
            if not survives(items[len(results) : len(results) + workers * chunk], 1, 1):
                results.append(crashed(items[len(results)]))
                progress.update()
    return results


def _workers_start() -> bool:
    """They do not in a script without a `__main__` guard, and then no item is to blame."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(int).exception() is None


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it when it is killed."""

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
