"""Working ahead in threads. That suits decoders and GPUs, which release Python's lock, and a thread starts at once."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from queue import Queue
from threading import Thread
from typing import Any, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")

_ITEMS_AHEAD = 8
_END = object()


def chain_ahead(
    items_of: Callable[[Key], Iterable[Item]], keys: Iterable[Key], threads: int
) -> Generator[Item, None, None]:
    """Each key's items in turn, while up to `threads` later keys are worked on. Only a few items a key are held."""
    begun = deque[_Worker]()
    try:
        for key in keys:
            begun.append(_Worker(items_of, key))
            while begun and (len(begun) > threads or not begun[0].is_alive()):
                yield from begun[0].items()
                begun.popleft()
        for worker in begun:
            yield from worker.items()
    finally:
        for worker in begun:
            worker.abandon()


def map_ahead(work: Callable[[Key], Item], keys: Iterable[Key], threads: int) -> Generator[Item, None, None]:
    """`map(work, keys)`, with up to `threads` later calls under way. With none, the caller's own thread makes them."""
    yield from chain_ahead(lambda key: [work(key)], keys, threads) if threads else map(work, keys)


class _Worker(Thread):
    """Hands over one key's items, and then any error that ended them. As a daemon, it cannot block the exit."""

    def __init__(self, items_of: Callable[[Any], Iterable[Any]], key: Any) -> None:
        super().__init__(daemon=True)
        self.items_of, self.key, self.queue, self.is_abandoned = items_of, key, Queue[Any](_ITEMS_AHEAD), False
        self.error: BaseException | None = None
        self.start()

    def run(self) -> None:
        try:
            for item in self.items_of(self.key):
                if self.is_abandoned:
                    break
                self.queue.put(item)
        except BaseException as error:
            self.error = error
        self.queue.put(_END)

    def items(self) -> Iterator[Any]:
        while (item := self.queue.get()) is not _END:
            yield item
        if self.error:
            raise self.error

    def abandon(self) -> None:
        self.is_abandoned = True
        while not self.queue.empty():  # Makes room, so that it does not wait for ever.
            self.queue.get()
