"""The number format in which a device is fastest."""

from contextlib import AbstractContextManager

import torch

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def fastest_precision(device: torch.device) -> str:
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    features = torch.cpu.get_capabilities()
    return "bf16" if device.type == "cpu" and (features.get("avx512_bf16") or features.get("amx_bf16")) else "fp32"


def is_fastest_in_int8(device: torch.device) -> bool:
    """With AMX, bf16 is so fast that converting to integers and back costs more than it saves."""
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx2")) and not features.get("amx_bf16")


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    """For float32 and int8 it turns off any autocast that the caller has on."""
    is_half = dtype in (torch.bfloat16, torch.float16)
    return torch.autocast(device.type, dtype if is_half else None, enabled=is_half)
