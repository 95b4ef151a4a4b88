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


def parallel_map(work: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Results in the order of `items`, with a progress bar."""
    # Spawned, because FFmpeg's threads do not survive a fork: a child that inherits them hangs.
    pool = ProcessPoolExecutor(
        min(usable_cores(), max(len(items), 1)), get_context("spawn"), initializer=_follow_parent
    )
    try:
        results = pool.map(work, items, chunksize=1 + len(items) // 1000)
        return list(tqdm(results, description, total=len(items), unit="clip"))
    except BrokenProcessPool:
        raise AcanError(f"{description}: a worker process died, perhaps for lack of memory.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and do not outlive it when it is killed."""

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
