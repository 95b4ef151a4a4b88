"""From uint8 batches on the host to normalised ones on the device."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import torch

from acan_data.loading.paired import PairedBatch, PairedBatches
from acan_data.loading.workers import prefetch
from acan_train.methods import Batch


@dataclass(frozen=True)
class Feed:
    pairs: PairedBatches
    source: torch.nn.Module
    target: torch.nn.Module
    """Each domain's normalisation."""
    device: torch.device
    workers: int

    def __call__(self, steps: range) -> Generator[Batch, None, None]:
        copies = torch.cuda.Stream(self.device) if self.device.type == "cuda" else None
        with closing(prefetch(self.pairs, steps, self.workers, pin_memory=copies is not None)) as batches:
            for batch in batches:
                batch = self._copy(batch, copies)
                yield Batch(self.source(batch.source), batch.source_labels, self.target(batch.target))

    def _copy(self, batch: PairedBatch, copies: torch.cuda.Stream | None) -> PairedBatch:
        """The host runs ahead of the GPU, so on a stream of its own this copy overlaps the previous step."""
        if copies is None:
            return PairedBatch(*(tensor.to(self.device) for tensor in batch))
        with torch.cuda.stream(copies):
            batch = PairedBatch(*(tensor.to(self.device, non_blocking=True) for tensor in batch))
        compute = torch.cuda.current_stream(self.device)
        compute.wait_stream(copies)
        for tensor in batch:
            tensor.record_stream(compute)
        return batch
