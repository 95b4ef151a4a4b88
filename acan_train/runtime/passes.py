"""Keeping a device busy with batches of clips, when it does not train."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock

import torch
from torch import Tensor

from acan_data.loading.views import stacked

_FEWEST_CLIPS, _MOST_CLIPS = 8, 128
_launching = Lock()
"""Two threads that launch kernels at once would mostly wait for each other's turn in Python."""


def clips_a_pass(device: torch.device) -> int:
    """On a GPU, two for each gigabyte. A fast one needs many, or it runs out of work while Python launches more."""
    gigabytes = torch.cuda.get_device_properties(device).total_memory >> 30 if device.type == "cuda" else 0
    return min(max(2 * gigabytes, _FEWEST_CLIPS), _MOST_CLIPS)


def pass_threads(device: torch.device) -> int:
    """While a GPU works on one thread's batch, the others prepare the next and store the last."""
    return 3 if device.type == "cuda" else 0


def run_pass(
    network: Callable[[Tensor], Sequence[dict[str, Tensor]]], clips: Sequence[Tensor], device: torch.device
) -> list[dict[str, Tensor]]:
    """What `network` gives for these (3, T, H, W) uint8 clips as one batch, on the host. Any thread may call it."""
    if device.type != "cuda":
        results = network(stacked(clips).to(device))
        return [{name: rows.cpu() for name, rows in result.items()} for result in results]
    batch, stream = stacked(clips, pinned=True), _stream_of(device)
    with _launching, torch.cuda.stream(stream):
        stream.wait_stream(torch.cuda.default_stream(device))
        results = network(batch.to(device, non_blocking=True))
        copies = [{name: rows.to("cpu", non_blocking=True) for name, rows in result.items()} for result in results]
        arrival = stream.record_event(torch.cuda.Event(blocking=True))
    arrival.synchronize()
    return copies


@cache
def _stream_of(device: torch.device) -> torch.cuda.Stream:
    """Apart from the default one, so that the small work on finished rows does not queue behind the next batch."""
    return torch.cuda.Stream(device)
