"""Work on many videos with all cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from loky import BrokenProcessPool, get_reusable_executor

from acan_data.errors import AcanError
from acan_data.system.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_KEPT_IDLE = 30
"""A worker takes a second to start, and a build has several passes."""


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
    workers, chunk = min(usable_cores(), max(len(items), 2)), 1 + len(items) // 1000
    with progress(description, "clip", total=len(items)) as bar:

        def survives(some: Sequence[Item], workers: int, chunk: int) -> bool:
            # FFmpeg's threads do not survive a fork, and multiprocessing's spawn would run the user's script again.
            pool = get_reusable_executor(workers, timeout=_SECONDS_KEPT_IDLE, initializer=_follow_parent)
            try:
                # Not pool.map: on an error it cancels its futures, and loky then fails to shut down.
                futures = [
                    pool.submit(_each, Path.cwd(), work, some[at : at + chunk]) for at in range(0, len(some), chunk)
                ]
                for future in futures:
                    results.extend(future.result())
                    bar.update(len(future.result()))
            except BaseException as error:
                pool.shutdown(kill_workers=True)
                if isinstance(error, BrokenProcessPool):
                    return False
                raise
            return True

        while len(results) < len(items) and not survives(items[len(results) :], workers, chunk):
            if crashed is None:
                raise AcanError(f"{description}: a worker process died, perhaps for lack of memory.")
            # Any of those in hand may be the cause. One at a time, it shows.
            if not survives(items[len(results) : len(results) + workers * chunk], 1, 1):
                results.append(crashed(items[len(results)]))
                bar.update()
    return results


def _each(folder: Path, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    os.chdir(folder)  # The worker may have been started from another.
    return list(map(work, items))


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it when it is killed."""
    parent = os.getppid()

    def exit_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
