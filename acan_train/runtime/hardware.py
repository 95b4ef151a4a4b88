"""Choosing precision and worker count for the machine at hand."""

import ctypes
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.tracking import get_available_trackers

from acan_data.errors import AcanError
from acan_data.system.parallel import usable_cores
from acan_train.runtime import processes
from acan_train.runtime.global_state import process_state
from acan_train.runtime.precision import fastest_precision


def start_accelerator(precision: str, trackers: Sequence[str] = (), tracker_folder: Path | None = None) -> Accelerator:
    """Call it within `own_global_state`."""
    installed = [str(tracker) for tracker in get_available_trackers()]
    if absent := [name for name in trackers if name not in installed]:  # Accelerate would drop them silently.
        raise AcanError(f"The tracker {absent[0]!r} is unknown or not installed. Installed: {', '.join(installed)}.")
    state = process_state()
    device, launched = state.device, int(os.environ.get("WORLD_SIZE", 1))
    if launched != state.num_processes:
        raise AcanError(
            f"{launched} processes were launched, but they are not connected, and each would train alone. "
            "Without GPUs, set ACCELERATE_USE_CPU=true."
        )
    if device.type == "cuda":
        _require_a_gpu_each(device)
    if precision == "auto":
        launched_with = os.environ.get("ACCELERATE_MIXED_PRECISION")
        precision = launched_with if launched_with in ("bf16", "fp16") else fastest_precision(device)
    if precision == "fp16" and device.type == "cpu":
        raise AcanError("fp16 needs a GPU. Use --precision bf16 or fp32.")
    # Every step has the same shapes, so timing cuDNN's kernels pays. But float32 is chosen for results that repeat.
    torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = precision != "fp32", precision == "fp32"
    mixed_precision = "no" if precision == "fp32" else precision
    return Accelerator(mixed_precision=mixed_precision, log_with=list(trackers) or None, project_dir=tracker_folder)


def _require_a_gpu_each(device: torch.device) -> None:
    """NCCL would fail at the first exchange, with "invalid usage"."""
    gpus = processes.gather_objects((platform.node(), str(torch.cuda.get_device_properties(device).uuid)))
    if len(set(gpus)) < len(gpus):
        raise AcanError(f"{len(gpus)} processes were launched on {len(set(gpus))} GPU(s). Launch one for each GPU.")


@contextmanager
def keeping_freed_memory(device: torch.device) -> Iterator[None]:
    """glibc hands each large tensor back to the system, and the next step then pays to fault its pages in again."""
    if device.type != "cpu" or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc, trim_threshold, mmap_max = ctypes.CDLL(None), -1, -4
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, -1)
    try:
        yield
    finally:  # To the values at which glibc settles by itself.
        libc.mallopt(mmap_max, 65536)
        libc.mallopt(trim_threshold, 64 * 2**20)
        libc.malloc_trim(0)


def default_workers(device: torch.device, jobs: int = 1) -> int:
    """On a CPU the workers compete with the model; beside a GPU they have the cores to themselves."""
    cores = usable_cores() // jobs // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(16, cores // 4 if device.type == "cpu" else max(cores - 1, 1))
