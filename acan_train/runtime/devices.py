"""The device for one process on its own. It does without Accelerate, which takes a second to import."""

import os

import torch

from acan_data.errors import AcanError


def device_called(name: str | None) -> torch.device:
    """Without a name, a GPU if there is one."""
    gpu = torch.accelerator.current_accelerator(check_available=True) if name != "cpu" else None
    if name is None:
        wants_cpu = os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true", "yes")
        return torch.device("cpu") if wants_cpu or gpu is None else gpu
    device = torch.device(name)
    if name != "cpu" and not (
        gpu and gpu.type == device.type and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise AcanError(f"This machine has no device {name}.")
    return device
