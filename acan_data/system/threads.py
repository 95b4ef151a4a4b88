"""Working ahead in threads. That suits decoders and GPUs, which release Python's lock, and a thread starts at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from queue import Queue
from threading import Thread
from typing import Any, Generic, TypeVar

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


def read_ahead(items: Iterable[Item]) -> Generator[Item, None, None]:
    """A thread keeps a few of them ready. It is a daemon, so a reader that is left unfinished cannot block the exit."""
    relay = _Relay[Item]()
    Thread(target=relay.fill, args=(lambda: items,), daemon=True).start()
    try:
        yield from relay
    finally:
        relay.abandon()


def chain_ahead(
    items_of: Callable[[Key], Iterable[Item]], keys: Iterable[Key], threads: int
) -> Generator[Item, None, None]:
    """Each key's items in turn. Only a few are held at a time, however many a key has."""
    remaining, begun, pool = iter(keys), deque[_Relay[Item]](), ThreadPoolExecutor(threads)
    try:
        while True:
            for key in islice(remaining, threads + _KEYS_AHEAD - len(begun)):
                begun.append(_Relay())
                pool.submit(begun[-1].fill, partial(items_of, key))
            if not begun:
                return
            yield from begun[0]
            begun.popleft()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for relay in begun:
            relay.abandon()


class _Relay(Generic[Item]):
    """Hands items from one thread to another, and then any error that ended them."""

    def __init__(self) -> None:
        self.queue: Queue[Any] = Queue(_ITEMS_AHEAD)
        self.error: BaseException | None = None
        self.is_abandoned = False

    def fill(self, items: Callable[[], Iterable[Item]]) -> None:
        try:
            for item in items():
                if self.is_abandoned:
                    break
                self.queue.put(item)
        except BaseException as error:
            self.error = error
        self.queue.put(_END)

    def __iter__(self) -> Iterator[Item]:
        while (item := self.queue.get()) is not _END:
            yield item
        if self.error:
            raise self.error

    def abandon(self) -> None:
        self.is_abandoned = True
        while not self.queue.empty():  # Makes room, so that its thread does not wait for ever.
            self.queue.get()
