"""Choosing precision and worker count for the machine at hand."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import Accelerator

from acan_data.errors import AcanError
from acan_data.system.parallel import usable_cores
from acan_train.runtime import processes
from acan_train.runtime.global_state import process_state
from acan_train.runtime.precision import fastest_precision


def device_of_this_process() -> torch.device:
    """Connects the processes of a run. Refuses a launch in which they cannot work together."""
    state, launched = process_state(), int(os.environ.get("WORLD_SIZE", 1))
    if launched != state.num_processes:
        raise AcanError(
            f"{launched} processes were launched, but they are not connected, and each would train alone. "
            "Without GPUs, set ACCELERATE_USE_CPU=true."
        )
    if state.device.type == "cuda":  # NCCL would fail at the first exchange, with "invalid usage".
        gpus = processes.gather_objects((platform.node(), str(torch.cuda.get_device_properties(state.device).uuid)))
        if len(set(gpus)) < len(gpus):
            raise AcanError(f"{len(gpus)} processes were launched on {len(set(gpus))} GPU(s). Launch one for each GPU.")
    return state.device


def start_accelerator(precision: str) -> Accelerator:
    """For training steps. Call it within `own_global_state`."""
    device = process_state().device
    if precision == "auto":
        launched_with = os.environ.get("ACCELERATE_MIXED_PRECISION")
        precision = launched_with if launched_with in ("bf16", "fp16") else fastest_precision(device)
    if precision == "fp16" and device.type == "cpu":
        raise AcanError("fp16 needs a GPU. Use --precision bf16 or fp32.")
    return Accelerator(mixed_precision="no" if precision == "fp32" else precision)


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
