"""From a step's number to its batch, on the device."""

from collections.abc import Generator, Sequence
from contextlib import closing

import torch
from torch import Tensor

from acan_data.loading.paired import PairedBatches, Share
from acan_data.loading.workers import prefetch
from acan_train.methods import Batch, Method
from acan_train.models.reading import Loader


class Feed:
    """A side that is not given has no clips in the batch."""

    def __init__(
        self,
        method: Method,
        sources: Sequence[Loader],
        target: Loader | None,
        labelled: Loader | None,
        share: Share,
        seed: int,
        balanced: bool,
    ) -> None:
        videos = [source.videos for source in sources], target and target.videos, labelled and labelled.videos
        self.draws = PairedBatches(*videos, share, seed, balanced, (method.source_views, method.target_views))
        self.sources, self.target, self.device = sources, target, next(method.parameters()).device
        self.workers = max(inputs.workers for inputs in (*sources, target) if inputs)

    def __call__(self, steps: range) -> Generator[Batch, None, None]:
        copies = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        with closing(prefetch(self.draws, steps, self.workers, pin_memory=copies is not None)) as batches:
            for step, drawn in zip(steps, batches, strict=True):
                batch = self._copy(Batch(*drawn), copies)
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


def _prepared(inputs: Loader | None, views: Tensor) -> Tensor:
    if inputs is None or not len(views):
        return views
    return inputs.prepare(views[0]) if len(views) == 1 else torch.stack([inputs.prepare(view) for view in views])
