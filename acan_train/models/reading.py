"""A split's videos on their way to a model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from torch import Tensor

from acan_data.loading.paired import Drawable
from acan_data.store.dataset import Dataset, Split
from acan_data.store.manifest import Colour


class Videos(Drawable, Protocol):
    """What `Clips` and a `FeatureTable` both offer. It stays on the host, so worker processes can use it."""

    @property
    def split(self) -> Split: ...

    def for_scoring(self, index: int, count: int) -> Tensor: ...


class Loader(NamedTuple):
    videos: Videos
    prepare: Callable[[Tensor], Tensor]
    """Turns a batch of `videos` into what the method reads, on its device."""
    workers: int


@dataclass(frozen=True)
class Reader:
    """How a dataset's clips are read."""

    dataset: Dataset
    workers: int = 0
    cache: Path | None = None
    colour: Colour | None = None
    """The colour statistics that every clip gets. By default, each domain has its own."""
    flip: bool = False
    views: int = 1
    """How many views of each training video a frozen model stores."""

    def colour_of(self, split: Split) -> Colour:
        return self.colour or self.dataset.domain(split.domain).colour
