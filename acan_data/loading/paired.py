"""Source and target clips side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from acan_data.errors import AcanError
from acan_data.loading.order import SOURCE, TARGET, Pick, Stream

_LABELLED, _FURTHER_SOURCES = 2, 3


@dataclass(frozen=True)
class Share:
    """One process's slice of a global batch."""

    batch_size: int
    rank: int = 0
    world_size: int = 1

    def __post_init__(self) -> None:
        if self.batch_size < 1 or self.batch_size % self.world_size:
            raise AcanError(f"The batch size {self.batch_size} cannot be shared by {self.world_size} processes.")
        if not 0 <= self.rank < self.world_size:
            raise AcanError(f"The rank {self.rank} is not one of {self.world_size} processes.")

    def __len__(self) -> int:
        return self.batch_size // self.world_size

    def positions(self, step: int) -> range:
        first = step * self.batch_size + self.rank * len(self)
        return range(first, first + len(self))


class Drawable(Protocol):
    """A split's videos, as clips or as stored features."""

    @property
    def labels(self) -> list[int]: ...

    def draw(self, picks: Sequence[Pick], views: int = 1) -> Tensor: ...


class Draw(NamedTuple):
    """Clips have a leading axis of views. A side that is absent has no clips."""

    source: Tensor
    source_labels: Tensor
    target: Tensor
    source_indices: Tensor
    target_indices: Tensor
    labelled: Tensor
    labelled_labels: Tensor


class PairedBatches:
    """Maps a step to its batch. Several sources take turns, a step each, so that BatchNorm never mixes two."""

    def __init__(
        self,
        sources: Sequence[Drawable],
        target: Drawable | None,
        labelled: Drawable | None,
        share: Share,
        seed: int,
        balanced: bool = False,
        views: tuple[int, int] = (1, 1),
    ) -> None:
        """`labelled` are the target's clips that have been given labels. `views` are the source's and the target's."""
        self.share, self.views = share, views
        self.firsts = list(accumulate((len(source.labels) for source in sources), initial=0))
        self.sources = [
            (source, Stream(source.labels, seed, _FURTHER_SOURCES + at if at else SOURCE, balanced))
            for at, source in enumerate(sources)
        ]
        self.target = (target, Stream(target.labels, seed, TARGET)) if target else None
        self.labelled = (labelled, Stream(labelled.labels, seed, _LABELLED)) if labelled else None

    def __call__(self, step: int) -> Draw:
        turn, which = divmod(step, len(self.sources) or 1)
        source, labels, indices = self._load(self.sources[which] if self.sources else None, turn, self.views[0])
        target, _, target_indices = self._load(self.target, step, self.views[1])
        labelled = self._load(self.labelled, step, 1)[:2]
        return Draw(source, labels, target, self.firsts[which] + indices, target_indices, *labelled)

    def _load(self, side: tuple[Drawable, Stream] | None, step: int, views: int) -> tuple[Tensor, Tensor, Tensor]:
        """Clips, labels and positions in the split."""
        if side is None:
            return (nothing := torch.zeros(0, dtype=torch.long)), nothing, nothing
        videos, picks = side[0], side[1].picks(self.share.positions(step))
        labels = torch.tensor([side[1].labels[pick.video] for pick in picks])
        return videos.draw(picks, views), labels, torch.tensor([pick.video for pick in picks])
