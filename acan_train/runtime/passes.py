"""Keeping a device busy with batches of clips, when it does not train."""

from collections.abc import Callable, Sequence
from functools import cache
from threading import Lock

import numpy as np
import torch
from torch import Tensor

from acan_data.loading.views import channels_first

_FEWEST_CLIPS, _MOST_CLIPS = 8, 64
_launching = Lock()
"""Two threads that launch kernels at once would mostly wait for each other's turn in Python."""


def clips_a_pass(device: torch.device) -> int:
    """On a GPU, one for each gigabyte. A fast one needs many, or it runs out of work while Python launches more."""
    gigabytes = torch.cuda.get_device_properties(device).total_memory >> 30 if device.type == "cuda" else 0
    return min(max(gigabytes, _FEWEST_CLIPS), _MOST_CLIPS)


def pass_threads(device: torch.device) -> int:
    """While a GPU works on one thread's batch, the others prepare the next and store the last."""
    return 4 if device.type == "cuda" else 0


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


def stacked(clips: Sequence[Tensor], pinned: bool = False) -> Tensor:
    """Copied by NumPy, because torch would take every core from the decoders for it."""
    pixels = [clip.movedim(0, -1).numpy() for clip in clips]
    batch = torch.empty(len(pixels), *pixels[0].shape, dtype=torch.uint8, pin_memory=pinned)
    np.stack(pixels, out=batch.numpy())
    return channels_first(batch)


@cache
def _stream_of(device: torch.device) -> torch.cuda.Stream:
    """Apart from the default one, so that the small work on finished rows does not queue behind the next batch."""
    return torch.cuda.Stream(device)
