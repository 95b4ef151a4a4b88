"""An ACAN step with MFNet at 4 + 4 clips of 16 x 224 x 224, against a plain version; and PCD's memory at 8 + 8.

Runs on the GPU if there is one, and needs no video library. With --compile it measures torch.compile instead.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import torch

from acan_train import encoders, losses, methods
from acan_train.encoders.convolutions import prepare_convolutions
from acan_train.learning.settings import Steps
from acan_train.learning.stepper import Stepper
from acan_train.methods import Batch, acan
from acan_train.runtime.global_state import own_global_state
from acan_train.runtime.hardware import keeping_freed_memory, start_accelerator

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CLIPS, CLASSES, REPEATS = 4, 11, 20 if DEVICE == "cuda" else 2
SHAPE, POSITIONS = (3, 16, 224, 224), 1568


def broadcast_distances(source: torch.Tensor, target: torch.Tensor) -> torch.Tensor:
    rows = torch.cat([source, target]).flatten(1)
    return (rows[:, None] - rows[None]).square().sum(-1)


def fastest(*works: Callable[[], object]) -> list[float]:
    """The best seconds of each, taken in turns, after a first call that warms up."""
    timings: list[list[float]] = [[] for _ in works]
    for _ in range(1 + REPEATS):
        for work, seconds in zip(works, timings, strict=True):
            start = time.perf_counter()
            work()
            if DEVICE == "cuda":
                torch.cuda.synchronize()
            seconds.append(time.perf_counter() - start)
    return [min(seconds[1:]) for seconds in timings]


@own_global_state()
def time_step(precision: str, plain: bool = False, compiled: bool = False, with_encoder: bool = False) -> list[float]:
    accelerator = start_accelerator(precision)
    method = methods.create("acan", encoders.create("mfnet", "none"), CLASSES).to(DEVICE)
    layout = torch.contiguous_format if plain else torch.channels_last_3d
    source, target = (torch.randn(CLIPS, *SHAPE, device=DEVICE).to(memory_format=layout) for _ in range(2))
    batch = Batch(source, torch.arange(CLIPS, device=DEVICE), target)
    if not plain:
        prepare_convolutions(method, DEVICE)
    if compiled:
        method.encoder.compile()
    stepper = Stepper(method, Steps(), 100, accelerator)

    def encoder_alone() -> None:
        with accelerator.autocast():
            loss = sum(method.encoder(clips).pooled.float().mean() for clips in (source, target))
        loss.backward()
        method.zero_grad()

    plainly = patch.object(acan, "squared_distances", broadcast_distances)
    with plainly if plain else keeping_freed_memory(accelerator.device):
        return fastest(lambda: stepper(batch, 0), *[encoder_alone] * with_encoder)


def pcd_gigabytes() -> float:
    """The rise in peak memory, counting the matrices and their gradients."""

    def peak() -> int:
        if DEVICE == "cuda":
            return torch.cuda.max_memory_allocated()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

    before = peak()
    source, target = (torch.rand(8, POSITIONS, POSITIONS, device=DEVICE, requires_grad=True) for _ in range(2))
    labels = torch.arange(8, device=DEVICE)
    losses.pixel_correlation_discrepancy(source, target, labels, torch.eye(CLASSES, device=DEVICE)[labels]).backward()
    return (peak() - before) / 1e9


def alone(function: Callable, *args: object, **kwargs: object):
    """In a new process, so that no variant inherits another's settings or memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def compare_with_plain() -> None:
    print(f"PCD at 8 + 8 clips, forward and backward: {alone(pcd_gigabytes):.2f} GB")
    (plain,), (fp32,) = alone(time_step, "fp32", plain=True), alone(time_step, "fp32")
    mixed, encoder = alone(time_step, "auto", with_encoder=True)
    for name, seconds in {"plain": plain, "ours, float32": fp32, "ours, default precision": mixed}.items():
        print(f"{name:26}{seconds:8.3f} s a step {plain / seconds:6.2f} x plain")
    print(f"ACAN's own parts and the optimiser add {mixed / encoder - 1:.1%} to the encoder's {encoder:.3f} s")


def compare_with_compiled() -> None:
    (eager,), (compiled,) = alone(time_step, "auto"), alone(time_step, "auto", compiled=True)
    print(f"eager {eager:.3f} s a step, compiled {compiled:.3f} s: {eager / compiled:.2f} x")


if __name__ == "__main__":
    print(f"On {torch.cuda.get_device_name() if DEVICE == 'cuda' else f'{torch.get_num_threads()} CPU threads'}")
    compare_with_compiled() if "--compile" in sys.argv else compare_with_plain()
