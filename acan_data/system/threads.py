"""Working ahead in threads. That suits decoders and GPUs, which release Python's lock, and a thread starts at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from queue import Queue
from threading import Event
from typing import Any, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")

_ITEMS_AHEAD, _KEYS_AHEAD = 8, 8
_END = object()


def map_ahead(work: Callable[[Key], Item], keys: Iterable[Key], threads: int) -> Generator[Item, None, None]:
    """`map(work, keys)`, with up to `threads` calls under way. With none, the caller's own thread makes them."""
    if not threads:
        yield from map(work, keys)
        return
    with ThreadPoolExecutor(threads) as pool:
        begun = deque[Future[Item]]()
        for key in keys:
            begun.append(pool.submit(work, key))
            while begun and (len(begun) > threads or begun[0].done()):
                yield begun.popleft().result()
        yield from (future.result() for future in begun)


def chain_ahead(
    items_of: Callable[[Key], Iterable[Item]], keys: Iterable[Key], threads: int
) -> Generator[Item, None, None]:
    """Each key's items in turn. Only a few are held at a time, however many a key has."""
    remaining, abandoned = iter(keys), Event()
    begun: deque[tuple[Queue[Any], Future[None]]] = deque()

    def fill(key: Key, queue: Queue[Any]) -> None:
        try:
            for item in items_of(key):
                if abandoned.is_set():
                    break
                queue.put(item)
        finally:
            queue.put(_END)

    pool = ThreadPoolExecutor(threads)
    try:
        while True:
            for key in islice(remaining, threads + _KEYS_AHEAD - len(begun)):
                queue: Queue[Any] = Queue(_ITEMS_AHEAD)
                begun.append((queue, pool.submit(fill, key, queue)))
            if not begun:
                return
            while (item := begun[0][0].get()) is not _END:
                yield item
            begun.popleft()[1].result()
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)
        for queue, _ in begun:  # Makes room, so that no thread waits for ever.
            while not queue.empty():
                queue.get()
