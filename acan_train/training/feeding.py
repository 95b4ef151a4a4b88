"""From a step's number to its batch, on the device."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from acan_data.loading.order import SOURCE, TARGET, Stream
from acan_data.loading.paired import Share
from acan_data.loading.workers import prefetch
from acan_train.methods import Batch, Method
from acan_train.models.inputs import Inputs, Videos

_LABELLED, _FURTHER_SOURCES = 2, 3


@dataclass(frozen=True)
class _Side:
    videos: Videos
    stream: Stream
    views: int = 1
    first_index: int = 0

    def load(self, positions: range) -> tuple[Tensor, Tensor, Tensor]:
        """Clips, labels and indices."""
        picks, entries = self.stream.picks(positions), self.videos.split.entries
        labels, indices = torch.tensor([(entries[pick.video].label, pick.video) for pick in picks]).T
        return self.videos.draw(picks, self.views), labels.contiguous(), self.first_index + indices


@dataclass(frozen=True)
class _Draws:
    """The host's half of the work. Sources take turns, a step each, so that BatchNorm never mixes two."""

    sources: list[_Side]
    target: _Side | None
    labelled: _Side | None
    share: Share

    def __call__(self, step: int) -> Batch:
        turn, which = divmod(step, len(self.sources) or 1)
        source, labels, source_indices = self._load(self.sources[which] if self.sources else None, turn)
        target, _, target_indices = self._load(self.target, step)
        return Batch(source, labels, target, source_indices, target_indices, *self._load(self.labelled, step)[:2])

    def _load(self, side: _Side | None, step: int) -> tuple[Tensor, Tensor, Tensor]:
        nothing = torch.zeros(0, dtype=torch.long)
        return side.load(self.share.positions(step)) if side else (nothing, nothing, nothing)


class Feed:
    """A side that is not given has no clips in the batch."""

    def __init__(
        self,
        method: Method,
        sources: Sequence[Inputs],
        target: Inputs | None,
        labelled: Inputs | None,
        share: Share,
        seed: int,
        balanced: bool,
    ) -> None:
        def side(inputs: Inputs, number: int, views: int = 1, first_index: int = 0, balanced: bool = False) -> _Side:
            return _Side(inputs.videos, Stream(inputs.videos.split.labels, seed, number, balanced), views, first_index)

        firsts = list(accumulate((len(source.videos.split) for source in sources), initial=0))
        self.draws = _Draws(
            [
                side(source, _FURTHER_SOURCES + at if at else SOURCE, method.source_views, firsts[at], balanced)
                for at, source in enumerate(sources)
            ],
            side(target, TARGET, method.target_views) if target else None,
            side(labelled, _LABELLED) if labelled else None,
            share,
        )
        self.sources, self.target, self.device = sources, target, next(method.parameters()).device
        self.workers = max(inputs.workers for inputs in (*sources, target) if inputs)

    def __call__(self, steps: range) -> Generator[Batch, None, None]:
        copies = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        with closing(prefetch(self.draws, steps, self.workers, pin_memory=copies is not None)) as batches:
            for step, drawn in zip(steps, batches, strict=True):
                batch = self._copy(drawn, copies)
                yield batch._replace(
                    source=_prepared(self.sources[step % len(self.sources)] if self.sources else None, batch.source),
                    target=_prepared(self.target, batch.target),
                    labelled=_prepared(self.target, batch.labelled),
                )

    def _copy(self, batch: Batch, copies: torch.cuda.Stream | None) -> Batch:
        """The host runs ahead of the GPU, so on a stream of its own this copy overlaps the previous step."""
        if copies is None:
            return Batch(*(tensor.to(self.device) for tensor in batch))
        with torch.cuda.stream(copies):
            batch = Batch(*(tensor.to(self.device, non_blocking=True) for tensor in batch))
        compute = torch.cuda.current_stream(self.device)
        compute.wait_stream(copies)
        for tensor in batch:
            tensor.record_stream(compute)
        return batch


def _prepared(inputs: Inputs | None, views: Tensor) -> Tensor:
    if inputs is None or not len(views):
        return views
    return inputs.prepare(views[0]) if len(views) == 1 else torch.stack([inputs.prepare(view) for view in views])
