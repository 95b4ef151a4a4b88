"""Scoring a network that acan did not train, on the same clips and in the same way as its own models."""

from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from acan_data.errors import AcanError
from acan_data.loading.clips import Clips
from acan_data.loading.workers import prefetch
from acan_data.system.progress import progress
from acan_train.runtime.global_state import exact_convolutions
from acan_train.runtime.precision import autocast


def device_of(network: nn.Module) -> torch.device:
    return next((tensor.device for tensor in (*network.parameters(), *network.buffers())), torch.device("cpu"))


@torch.no_grad()
def probabilities_of(network: nn.Module, clips: Clips, views: int, workers: int) -> Tensor:
    """Each video's mean over its `views`. The network is put in evaluation mode, and afterwards back."""
    device, split, rows = device_of(network), clips.split, []
    with ExitStack() as modes, autocast(device, torch.float32), exact_convolutions(device):
        for module in network.modules():
            modes.callback(setattr, module, "training", module.training)
        network.eval()
        videos = prefetch(partial(clips.for_scoring, count=views), range(len(clips)), workers)
        for video in progress(f"Predicting {split.domain}/{split.name}", "video", videos, total=len(clips), delay=1):
            logits = network(video.to(device).contiguous())
            if not isinstance(logits, Tensor) or logits.shape != (views, len(split.classes)):
                found = list(logits.shape) if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
                raise AcanError(
                    f"The network has to give (B, {len(split.classes)}) logits, for {', '.join(split.classes)}, but it "
                    f"gave {found}. If it has other classes, name them in its order with `classes`."
                )
            rows.append(logits.float().softmax(1).mean(0).cpu())
    if not (probabilities := torch.stack(rows)).isfinite().all():
        raise AcanError("The network's predictions are NaN, so they cannot be scored.")
    return probabilities
