"""Sending many videos' clips from worker processes at once."""

import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from io import BytesIO
from itertools import islice
from typing import TypeVar

from torch import Tensor

from acan_data.loading.views import stacked
from acan_data.loading.workers import prefetch

Key = TypeVar("Key")
Item = TypeVar("Item")

_ITEMS_A_BUNDLE, _BUNDLES_AHEAD = 4, 3


def prefetch_clips(load: Callable[[Key], Item], keys: Iterable[Key], workers: int) -> Generator[Item, None, None]:
    """`map(load, keys)`, for items whose tensors are all clips of one shape.

    Receiving a tensor from a worker takes about as long as a GPU takes to encode a clip, so several travel as one.
    """
    if not workers:
        yield from map(load, keys)
        return
    with closing(
        prefetch(partial(_packed, load), batches(keys, _ITEMS_A_BUNDLE), workers, ahead=_BUNDLES_AHEAD)
    ) as bundles:
        for content, clips in bundles:
            yield from _Unpacker(content, clips).load()


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    return iter(lambda: list(islice(remaining, size)), [])


def _packed(load: Callable[[Key], Item], keys: list[Key]) -> tuple[bytes, Sequence[Tensor] | Tensor]:
    (packer := _Packer(file := BytesIO())).dump(list(map(load, keys)))
    return file.getvalue(), stacked(packer.clips) if packer.clips else ()


class _Packer(pickle.Pickler):
    def __init__(self, file: BytesIO) -> None:
        super().__init__(file)
        self.clips: list[Tensor] = []

    def persistent_id(self, part: object) -> int | None:
        if not isinstance(part, Tensor):
            return None
        self.clips.append(part)
        return len(self.clips) - 1


class _Unpacker(pickle.Unpickler):
    def __init__(self, content: bytes, clips: Sequence[Tensor] | Tensor) -> None:
        super().__init__(BytesIO(content))
        self.clips = clips

    def persistent_load(self, number: int) -> Tensor:
        return self.clips[number]
