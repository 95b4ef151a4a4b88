"""The device that `--device` names."""

import torch

from acan_data.errors import AcanError
from acan_train.runtime.global_state import default_device


def device_called(name: str | None) -> torch.device:
    """Without a name, the one that every other command takes."""
    if name is None:
        return default_device()
    device = torch.device(name)
    if device.type == "cpu":
        return device
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if not (gpu and gpu.type == device.type and (device.index or 0) < torch.accelerator.device_count()):
        raise AcanError(f"This machine has no device {name}.")
    return device
