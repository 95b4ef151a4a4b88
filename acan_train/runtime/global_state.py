"""Settings that Accelerate and torch keep for the whole process. Those that acan changes, it puts back."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock, RLock
from typing import Any

import torch
from accelerate import PartialState
from accelerate.state import AcceleratorState, GradientState
from accelerate.utils import parse_flag_from_env

_one_run_at_a_time, _tf32_lock = RLock(), Lock()
_tf32_before: list[tuple[str, str]] = []
"""A value for each call that is under way. The first is the caller's own."""


@contextmanager
def own_global_state() -> Iterator[None]:
    """A run has its own random numbers, Accelerate state and gradient mode. Runs in several threads take turns."""
    cudnn = torch.backends.cudnn
    with _one_run_at_a_time, ExitStack() as stack:
        stack.enter_context(_restored(PartialState))
        for state in (AcceleratorState, GradientState):
            stack.enter_context(_restored(state)).clear()
        device = process_state().device
        gpus = range(torch.accelerator.device_count())  # Seeding reaches them all.
        stack.enter_context(torch.random.fork_rng(gpus))
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(torch.autocast(device.type, enabled=False))
        stack.enter_context(exact_convolutions(device))
        for flag in ("benchmark", "deterministic"):
            stack.callback(setattr, cudnn, flag, getattr(cudnn, flag))
        yield


def choose_kernels(repeatable: bool) -> None:
    """Lets cuDNN time its kernels, unless results have to repeat. Call it within `own_global_state`."""
    torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = not repeatable, repeatable


def process_state() -> PartialState:
    """Unlike Accelerator, PartialState does not read this variable itself."""
    return PartialState(cpu=parse_flag_from_env("ACCELERATE_USE_CPU"))


def default_device() -> torch.device:
    """The one that Accelerate chooses. Asking does not bind an `Accelerator` that the caller makes later."""
    if PartialState._shared_state:
        return PartialState().device
    with _one_run_at_a_time, _restored(PartialState):
        return process_state().device


@contextmanager
def exact_convolutions(device: torch.device) -> Iterator[None]:
    """Turns off cuDNN's TF32, under which float32 keeps only 10 bits and a clip's answer depends on its batch."""
    if device.type != "cuda":
        yield
        return
    cudnn: Any = torch.backends.cudnn
    with _tf32_lock:
        _tf32_before.append((cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision))
        cudnn.allow_tf32 = False
    try:
        yield
    finally:
        with _tf32_lock:  # torch keeps an older flag beside the two newer ones, and all three have to agree.
            cudnn.allow_tf32 = _tf32_before[-1] == ("tf32", "tf32")
            cudnn.conv.fp32_precision, cudnn.rnn.fp32_precision = _tf32_before.pop()


@contextmanager
def _restored(state: type[PartialState | AcceleratorState | GradientState]) -> Iterator[dict[str, object]]:
    """All `Accelerator`s of a process share these dictionaries, and Accelerate has no public way to set one aside."""
    shared, before = state._shared_state, dict(state._shared_state)
    try:
        yield shared
    finally:
        shared.update(before)
        for key in shared.keys() - before.keys():
            del shared[key]
